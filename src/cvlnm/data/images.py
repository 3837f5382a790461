"""Reading photos as a person sees them."""

import logging
import re
import struct
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from cvlnm.data.containers import locate, read_member
from cvlnm.data.containers.tar_and_zip import Unsupported
from cvlnm.data.deep_images import UnscalableColour, in_eight_bits
from cvlnm.errors import CvlnmError
from cvlnm.files import limits

MAX_PIXELS = 300_000_000
if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit would refuse a phone's 200 million.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# An editor's history in XMP, or a printer's profile, often passes Pillow's limit of 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, limits.PNG_METADATA_BYTES)
# Pillow would also try data formats, and hand PostScript to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
FAULTS = OSError, SyntaxError, ValueError, EOFError, struct.error, Image.DecompressionBombError

_CONVERT = "which must be converted to PNG or JPEG"
_CAUSES = {
    rb"version https://git-lfs": "is only a Git LFS pointer, which `git lfs pull` replaces",
    rb"....ftypavi": f"is an AVIF picture, {_CONVERT} unless Pillow can read it",
    rb"....ftyp(hei|hev|m[is]f1)": f"is a HEIC picture, {_CONVERT}",
    rb"\xff\x0a|....JXL ": f"is a JPEG XL picture, {_CONVERT}",
    rb"%PDF|%!PS|.*<svg": f"is a PDF, PostScript or SVG drawing, {_CONVERT}",
    rb"\s*<(!(?i:doctype html)|html)": "is a web page, as a failed download leaves",
    rb"II[*+]\0|MM\0[*+]": "is damaged, or is a TIFF with a number type or channels that cannot be "
    f"read, such as 64-bit numbers or floats in colour, {_CONVERT}",
    rb"\xff\xd8.*\xff[\xc1\xc2]\0.\x0c": f"is a 12-bit JPEG, {_CONVERT} of 8 bits",
}
"""Why Pillow does not recognise a file, by how the file begins."""
_HEAD_BYTES = 1024
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

logger = logging.getLogger(__name__)


class UnreadablePhoto(CvlnmError):
    """The caller adds the remedy."""


def read_image(path: Path) -> Image.Image:
    """Read a photo by its content, whatever its name says. The path may lead into a container."""
    try:
        with _source(path) as file:
            head = file.read(_HEAD_BYTES)
            with Image.open(file, formats=FORMATS) as image:
                return upright_rgb(image, str(path))
    except Image.DecompressionBombError as error:
        raise _too_large(str(path)) from error
    except Image.UnidentifiedImageError as error:
        raise UnreadablePhoto(f"{path} {why_unrecognised(head)}") from error
    except FAULTS as error:
        raise UnreadablePhoto(f"{path} {why_unreadable(error)}") from error


def why_unrecognised(content: bytes) -> str:
    """Say what a file is that Pillow does not recognise, in words that follow the file's name."""
    head = content[:_HEAD_BYTES]
    causes = (cause for start, cause in _CAUSES.items() if re.match(start, head, re.DOTALL))
    return next(causes, f"is damaged, or is in none of the formats {', '.join(FORMATS)}")


def why_unreadable(error: Exception) -> str:
    """Say why a photo failed to open or decode, in words that follow the file's name."""
    if "MAX_TEXT" in str(error):
        return f"has more metadata than the limit of {limits.PNG_METADATA_BYTES // limits.MB} MB"
    if isinstance(error, PermissionError | Unsupported):
        return f"cannot be opened ({error})"
    return f"is missing or damaged ({error})"


def photo_exists(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() or bool((inside := locate(path)) and read_member(*inside) is not None)
    return False


def _source(path: Path) -> BinaryIO:
    return BytesIO(read_member(*inside)) if (inside := locate(path)) else path.open("rb")


def upright_rgb(image: Image.Image, name: str) -> Image.Image:
    """Return an upright copy in 8-bit RGB, on white where it is transparent."""
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(name)
    try:
        scaled = in_eight_bits(image)
    except UnscalableColour:
        raise UnreadablePhoto(
            f"{name} stores 16-bit colour in a way that must be converted to PNG"
        ) from None
    image.load()  # This turns a TIFF, and finds the EXIF that follows a PNG's pixels.
    turn = _turn(image)
    seen = _in_rgb(scaled)
    for key in ("exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif"):
        seen.info.pop(key, None)  # Or it would be turned again.
    return seen if turn is None else seen.transpose(turn)


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):  # A viewer ignores a broken profile too.
            inks, screen = BytesIO(profile), ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Return what makes a photo upright. Like a viewer, it ignores EXIF that is malformed."""
    with suppress(*FAULTS):
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _too_large(name: str) -> UnreadablePhoto:
    return UnreadablePhoto(f"{name} has more pixels than the limit of {MAX_PIXELS:,}")


def stated_size(path: Path) -> tuple[int, int]:
    """Return the size in a photo's header, or zeros. A damaged photo is reported when read."""
    with suppress(*FAULTS), _source(path) as file, Image.open(file, formats=FORMATS) as image:
        return image.size
    return 0, 0


def may_be_deep(path: Path) -> bool:
    """Return whether a photo's header allows for samples of more than eight bits."""
    with suppress(*FAULTS), _source(path) as file, Image.open(file, formats=FORMATS) as image:
        return image.format in ("TIFF", "JPEG2000", "PPM") or ";16" in str(image.tile)
    return False


def read_or_skip(path: Path, skip: bool = True, setting: str = "") -> Image.Image | None:
    """Return a photo, or warn that it cannot be read. Without `skip`, raise and name `setting`."""
    try:
        return read_image(path)
    except UnreadablePhoto as fault:
        if not skip:
            raise CvlnmError(f"{fault}. Replace it, or set {setting} to true.") from fault
        logger.warning("%s. It is skipped.", fault)
        return None
