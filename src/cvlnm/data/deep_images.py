"""Scales pictures whose samples are not bytes to eight bits, by the range that they really use."""

import sys
from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

WHOLE_WHITES = (1, 255, 1023, 4095, 65535)
FLOAT_WHITES = (1, 255)
OVERSHOOT = 1 / 4
"""Resampling may push values past black or white by this share. They are then clipped."""
DARKEST = 1 / 8
"""A picture whose brightest value is below this share of white would be as good as black."""
STRETCHED_PERCENTILES = 0.5, 99.5
_SIGNED, _WHITE_IS_ZERO, _PLANAR = (2,), 0, 2
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_DEEP_LAYOUTS = ("RGB;16B", "RGBA;16B", "LA;16B", "('RGB', 65535)")  # Of PNG and PPM.
_AS_DECODED = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}
_JPEG2000_START, _JPEG2000_DEPTH = b"\xff\x4f\xff\x51", 42


class UnscalableColour(ValueError):
    """Pillow cannot reach the bits that hold a sound picture."""


def in_eight_bits(image: Image.Image) -> Image.Image:
    """Return a picture with a byte for each sample, which is the same object if it already has."""
    tags = getattr(image, "tag_v2", {})
    is_signed = tags.get(ExifTags.Base.SampleFormat) == _SIGNED
    if image.mode[0] in "IF" or (image.mode == "L" and is_signed):
        _mend_byte_order(image)
        values = np.asarray(image)
        # Pillow takes a TIFF's signed bytes for unsigned, and its unsigned words for signed.
        if image.mode == "L":
            values = values.view(np.int8)
        elif image.mode == "I" and tags and not is_signed:
            values = values.view(np.uint32)
        pixels = _scaled(values)
        if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
            pixels = 255 - pixels
        if (transparent := image.info.get("transparency")) is not None:
            pixels[values == transparent] = 255
    elif (colours := _dark_colours(image)) is not None:
        pixels = np.dstack([_scaled(part) for part in np.dsplit(colours, [3]) if part.size])
    else:
        return image
    return Image.fromarray(pixels)


def _mend_byte_order(image: Image.Image) -> None:
    """Stop Pillow from swapping signed numbers and floats that libtiff has swapped already."""
    if isinstance(image, ImageFile.ImageFile):
        for at, tile in enumerate(image.tile):
            if tile.codec_name == "libtiff" and isinstance(tile.args, tuple):
                layout, *others = tile.args
                image.tile[at] = tile._replace(args=(_AS_DECODED.get(layout, layout), *others))


def _scaled(values: np.ndarray) -> np.ndarray:
    """Scale by the least usual white that suits the values, or else stretch them to fill a byte."""
    known = _measurements(values)
    low, high = (float(known.min()), float(known.max())) if known.size else (0, 0)
    is_float = values.dtype.kind == "f"
    whites, room = (FLOAT_WHITES, 1 + OVERSHOOT) if is_float else (WHOLE_WHITES, 1)
    black, white = 0.0, next((float(x) for x in whites if high <= x * room), high)
    suits = white in whites and low >= -OVERSHOOT * high and high >= DARKEST * white
    if low < high and not suits:
        black, white = map(float, np.percentile(known, STRETCHED_PERCENTILES))
        black, white = (black, white) if black < white else (low, high)
    scaled = (values.astype(np.float64) - black) * (255 / (white - black))
    return np.nan_to_num(scaled.clip(0, 255)).astype(np.float32).astype(np.uint8)


def _measurements(values: np.ndarray) -> np.ndarray:
    """Leave out NaN, infinities, and a lone value such as -9999 or 1e20 that marks missing data."""
    known = values[np.abs(values) < 1e19] if values.dtype.kind == "f" else values.ravel()
    if known.size and (low := float(known.min())) < 0 and (rest := known[known > low]).size:
        least, most = float(rest.min()), float(rest.max())
        return rest if least - low >= most - least and most > 0 else known
    return known


def _dark_colours(image: Image.Image) -> np.ndarray | None:
    """Return the 16-bit samples of a colour file whose high bytes, all Pillow keeps, are dark."""
    if not (isinstance(image, ImageFile.ImageFile) and image.tile and image.fp):
        return None
    layout, tags = str(image.tile[0].args), getattr(image, "tag_v2", {})
    is_deep = 16 in tags.get(ExifTags.Base.BitsPerSample, ()) or layout in _DEEP_LAYOUTS
    is_jpeg2000 = image.format == "JPEG2000"
    if image.mode not in ("RGB", "RGBA") or not (is_deep or is_jpeg2000):
        return None
    image.fp.seek(0)
    content, codec = image.fp.read(), image.tile[0].codec_name
    is_planar = tags.get(ExifTags.Base.PlanarConfiguration) == _PLANAR
    if is_planar and codec == "raw":  # Pillow would read each byte as a sample.
        raise UnscalableColour
    if np.asarray(image)[..., :3].max() >= DARKEST * 256:
        return None
    if is_jpeg2000 and content[content.find(_JPEG2000_START) + _JPEG2000_DEPTH] & 0x7F < 15:
        return None
    if is_planar or is_jpeg2000 or codec == "ppm_plain":
        raise UnscalableColour
    return _decoded(content, low=False).astype(np.uint16) << 8 | _decoded(content, low=True)


def _decoded(content: bytes, low: bool) -> np.ndarray:
    """Decode the high bytes of each sample, or, by swapping the byte order, the low ones."""
    with Image.open(BytesIO(content)) as image:
        if image.format == "PPM":
            image.tile = [image.tile[0]._replace(codec_name="raw", args="RGB;16B")]
        is_grey = "LA;16B" in str(image.tile[0].args)
        for at, tile in enumerate(image.tile if low else ()):
            layout, *others = tile.args if isinstance(tile.args, tuple) else (tile.args,)
            layout = "RGBA" if is_grey else f"{str(layout)[:-1]}{_OTHER_ORDER[str(layout)[-1]]}"
            image.tile[at] = tile._replace(args=(layout, *others))
        return np.asarray(image)[..., [1, 1, 1, 3]] if is_grey and low else np.asarray(image)
