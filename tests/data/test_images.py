import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from cvlnm.data.images import UnreadablePhoto, read_image, read_or_skip, stated_size, upright_rgb
from cvlnm.errors import CvlnmError


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("L", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("RGB", "WEBP"), ("P", "PNG")],
)
def test_photos_are_read_upright_in_rgb_whatever_their_name(tmp_path, mode, kind):
    exif, stored = Image.Exif(), Image.new("RGB", (32, 16), "white")
    exif[0x0112] = 6  # The left edge is the top.
    stored.paste("black", (0, 0, 16, 16))
    stored.convert(mode).save(tmp_path / "a.jpg", kind, exif=exif)
    seen = np.array(read_image(tmp_path / "a.jpg"))
    assert seen.shape == (32, 16, 3)
    assert seen[:12].max() < 10 < 245 < seen[20:].min()


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
def test_sixteen_bits_are_scaled_to_eight(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.array([[0, 100 * 257, 65535]], dtype=np.uint16)).save(path)
    assert np.array(read_image(path))[0, :, 0].tolist() == [0, 100, 255]


def test_floats_up_to_one_are_scaled(tmp_path):
    Image.fromarray(np.array([[0, 0.4, 1]], dtype=np.float32)).save(tmp_path / "a.tiff")
    assert np.array(read_image(tmp_path / "a.tiff"))[0, :, 0].tolist() == [0, 102, 255]


@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", "png"), ("LA", "png"), ("RGBA", "gif")])
def test_what_is_transparent_is_white(tmp_path, mode, suffix):
    stored = Image.fromarray(np.array([[[0, 0, 0, 0], [0, 0, 0, 255]]], dtype=np.uint8))
    stored.convert(mode).save(path := tmp_path / f"a.{suffix}")
    assert np.array(read_image(path)).tolist() == [[[255] * 3, [0] * 3]]


def test_a_mistyped_tag_does_not_stop_the_turning(tmp_path):
    tags = struct.pack(">HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack(">HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0MM\0*" + struct.pack(">IH", 8, 2) + tags + bytes(4)
    Image.new("RGB", (32, 16)).save(tmp_path / "a.jpg", exif=exif)
    assert upright_rgb(read_image(tmp_path / "a.jpg"), "again").size == (16, 32)


def test_a_tiff_is_turned_once(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", (32, 16)).save(tmp_path / "a.tiff", exif=exif)
    assert read_image(tmp_path / "a.tiff").size == (16, 32)


def test_a_phones_largest_photo_passes_pillows_limit(tmp_path):
    Image.new("1", (16_320, 12_240)).save(tmp_path / "a.bmp")
    assert stated_size(tmp_path / "a.bmp") == (16_320, 12_240)


def test_a_cut_photo_is_damaged(tmp_path):
    Image.effect_noise((64, 64), 50).save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(CvlnmError, match=r"a\.jpg.*set skip to true"):
        read_or_skip(path, False, "skip")
    assert read_or_skip(path, True, "skip") is None


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [17_400, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(UnreadablePhoto, match=r"a\.png has more pixels than .* 300,000,000"):
        read_image(path)


@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation_is_undone_once(tmp_path, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    Image.effect_noise((5, 3), 50).convert("RGB").save(path := tmp_path / "a.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(path))
    assert np.array_equal(upright_rgb(read_image(path), "again"), upright)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_malformed_exif_is_ignored(tmp_path, kind):
    Image.new("RGB", (32, 16)).save(tmp_path / "a", kind, exif=b"Exif\0\0not a TIFF header")
    assert read_image(tmp_path / "a").size == (32, 16)


def test_a_png_may_have_much_metadata_up_to_the_limit(tmp_path):
    def saved(size):
        (info := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", "x" * size, zip=True)
        red = Image.new("RGB", (4, 4), "red")
        red.save(path := tmp_path / "a.png", pnginfo=info, icc_profile=bytes(3 * 10**6))
        return path

    assert read_image(saved(2 * 10**6)).getpixel((0, 0)) == (255, 0, 0)
    with pytest.raises(UnreadablePhoto, match="more metadata than the limit of 64 MB"):
        read_image(saved(64 * 10**6 + 1000))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "only a Git LFS pointer"),
        (b"\0\0\0\x18ftypheic\0\0\0\0", "a HEIC picture"),
        (b"\xff\x0a\xfa\x7f", "a JPEG XL picture"),
        (b'<?xml version="1.0"?>\n<svg/>', "a PDF, PostScript or SVG drawing"),
        (b"\n<!DOCTYPE html>", "a web page"),
        (b"\xff\xd8\xff\xc1\0\x0b\x0c\0\x01\0\x01\x01\x01\x11\0", "a 12-bit JPEG"),
        (b"", "damaged"),
    ],
)
def test_a_refusal_says_what_the_file_is(tmp_path, content, cause):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(UnreadablePhoto, match=rf"a\.jpg is {cause}"):
        read_image(tmp_path / "a.jpg")
