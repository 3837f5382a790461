"""Pictures whose samples are not bytes. Pillow cannot write most, so the files are built here."""

import json
import runpy
import struct
import sys
import zlib
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from cvlnm.data.images import UnreadablePhoto, read_image, upright_rgb

RAMP = np.tile(np.arange(256), (4, 1))
COLOURS = np.dstack([RAMP, RAMP // 2, RAMP[:, ::-1]])


def tiff(values, compressed=False, **tags):
    order = ">" if values.dtype.byteorder == ">" else "<"
    data = zlib.compress(values.tobytes()) if compressed else values.tobytes()
    channels = values.shape[2] if values.ndim == 3 else 1
    fields = {256: values.shape[1], 257: len(values), 258: 8 * values.itemsize, 273: 8}
    fields |= {259: 8 if compressed else 1, 262: 2 if channels > 1 else 1, 277: channels}
    fields |= {279: min(len(data), 65535), 339: " uif".index(values.dtype.kind)}
    fields |= {int(tag[1:]): value for tag, value in tags.items()}
    rows = [struct.pack(f"{order}HHIH2x", tag, 3, 1, fields[tag]) for tag in sorted(fields)]
    head = (b"MM" if order == ">" else b"II") + struct.pack(f"{order}HI", 42, 8 + len(data))
    return head + data + struct.pack(f"{order}H", len(rows)) + b"".join(rows) + bytes(4)


def png(values):
    kind = {2: 4, 3: 2, 4: 6}[values.shape[2]]
    header = struct.pack(">IIBB3x", values.shape[1], len(values), 16, kind)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    )


@pytest.fixture
def seen(tmp_path):
    def read(content):
        (path := tmp_path / "a").write_bytes(content)
        pixels = np.asarray(read_image(path))
        assert (np.asarray(upright_rgb(Image.open(BytesIO(content)), "An upload")) == pixels).all()
        return pixels.astype(int)

    return read


@pytest.mark.parametrize(
    ("kind", "black", "white"),
    [
        *(("u2", 0, white) for white in (255, 1023, 4095, 6000, 65535)),
        *(("i4", 0, white) for white in (255, 65535, 10**6)),
        *(("f4", 0, white) for white in (0.001, 1, 5, 255, 4095)),
        *((kind, -1024, 3071) for kind in ("i2", ">i2", ">i4", ">f4")),
        ("u2", 7000, 8000),
        ("u4", 0, 2**32 - 1),
        ("i1", -128, 127),
        ("f4", -1, 1),
        ("f4", -80, -20),
    ],
)
@pytest.mark.parametrize("compressed", [False, True])
def test_a_ramp_of_any_type_and_range_goes_from_black_to_white(
    seen, kind, black, white, compressed
):
    values = (black + RAMP * (white - black) / 255).astype(kind)
    assert abs(seen(tiff(values, compressed))[..., 0] - RAMP).max() <= 2


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, -9999, -3.4e38, 1e20])
def test_missing_data_does_not_change_the_other_pixels(seen, missing):
    values = (RAMP / 500).astype("f4")
    whole = seen(tiff(values))
    values[0, 0] = missing
    assert (seen(tiff(values))[:, 1:] == whole[:, 1:]).all()


@pytest.mark.parametrize(
    ("values", "factor"),
    [
        (np.arange(65536).reshape(256, 256).astype("u2"), 1 / 257),
        ((RAMP * 40).astype("u2"), 1 / 257),
        ((RAMP * 257).astype("i4"), 1 / 257),
        (np.linspace(-0.02, 1.02, 9000, dtype="f4").reshape(9, -1), 255),
        (np.linspace(-9, 270, 9000, dtype="f4").reshape(9, -1), 1),
        (np.full((2, 2), np.nan, "f4"), 0),
    ],
)
def test_a_usual_range_keeps_its_exposure_to_the_last_bit(seen, values, factor):
    image = Image.fromarray(np.nan_to_num(values)).convert("F" if values.dtype == "f4" else "I")
    expected = image.point(lambda value: value * factor).convert("RGB")
    assert (seen(tiff(values)) == np.asarray(expected)).all()


@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
@pytest.mark.parametrize(
    "write",
    [
        png,
        lambda values: png(np.dstack([values, np.full(RAMP.shape, values.max())])),
        lambda values: tiff(values.astype("<u2")),
        lambda values: tiff(values.astype(">u2"), compressed=True),
        lambda values: b"P6 256 4 65535\n" + values.astype(">u2").tobytes(),
    ],
)
def test_sixteen_bit_colour_may_hold_fewer_bits(seen, write, white):
    assert abs(seen(write(COLOURS * white // 255)) - COLOURS).max() <= 1


def test_sixteen_bit_grey_may_have_alpha(seen):
    pixels = seen(png(np.dstack([RAMP, (RAMP >= 10) * 65535])))[..., 0]
    assert (pixels == np.where(RAMP >= 10, RAMP, 255)).all()


def test_a_tiff_may_be_turned_or_have_white_for_zero(seen):
    for values in (RAMP.astype("u1"), RAMP.astype("u2")):
        assert (seen(tiff(values, t274=6))[..., 0] == np.rot90(RAMP, -1)).all()
        assert (seen(tiff(values, t262=0))[..., 0] == 255 - RAMP).all()


@pytest.mark.parametrize("kind", ["PNG", "JPEG2000", "TIFF", "PPM"])
def test_a_dark_photo_of_bytes_stays_dark(seen, kind):
    Image.fromarray((COLOURS // 50).astype("u1")).save(file := BytesIO(), kind)
    assert (seen(file.getvalue()) == COLOURS // 50).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tiff(RAMP / 255), "such as 64-bit numbers"),
        (tiff(COLOURS.astype("f4")), "floats in colour"),
        (b"P3 1 1 65535\n1 2 200\n", "16-bit colour in a way that must be converted"),
    ],
    ids=["doubles", "floats", "text"],
)
def test_what_pillow_cannot_reach_is_refused_with_its_cause(seen, content, cause):
    with pytest.raises(UnreadablePhoto, match=cause):
        seen(content)


def test_the_onnx_example_refuses_what_it_would_read_as_black_or_white(tmp_path, monkeypatch):
    graph = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 20], metadata_props: ["cvlnm": ""]>
        largest (uint8[2, 2, 3] pixels) => (int64[1, 1, 1] caption) {
            whole = Cast<to = 7>(pixels)
            caption = ReduceMax(whole)
        }""")
    about = {"size": 2, "resampling": "nearest", "vocabulary": list(map(str, range(256)))}
    graph.metadata_props[0].value = json.dumps(about)
    onnx.save(graph, model := tmp_path / "model.onnx")
    monkeypatch.setattr(sys, "argv", ["example", str(model)])
    example = Path(__file__).parents[2] / "docs/examples/caption_with_onnx.py"
    caption = runpy.run_path(example)["caption"]
    assert caption(BytesIO(png(np.full((2, 2, 3), 200 * 257)))) == "200"
    for content in (tiff((RAMP * 257).astype("u2")), tiff((RAMP / 255).astype("f4")), png(COLOURS)):
        with pytest.raises(ValueError, match="Scale it to 8 bits"):
            caption(BytesIO(content))
