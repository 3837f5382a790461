"""Reading photos."""

import logging
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageOps

from cvlnm.errors import CvlnmError

FAULTS = OSError, SyntaxError, ValueError, Image.DecompressionBombError

logger = logging.getLogger(__name__)


def read_image(path: Path) -> Image.Image:
    """Upright and in RGB."""
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):  # Pillow would clip 16 bits to white, not scale them.
        upright = upright.convert("I").point(lambda value: value / 257)
    return upright.convert("RGB")


def stated_size(path: Path) -> tuple[int, int]:
    """From the header alone. A damaged photo is reported when it is read."""
    with suppress(*FAULTS), Image.open(path) as image:
        return image.size
    return 0, 0


def read_or_skip(path: Path, skip: bool, setting: str) -> Image.Image | None:
    """Names a photo that cannot be read, and stops unless `skip`, the value of `setting`, is on."""
    try:
        return read_image(path)
    except FAULTS as error:
        fault = f"{path} is missing or damaged ({error})"
        if not skip:
            raise CvlnmError(f"{fault}. Replace it, or set {setting} to true.") from error
        logger.warning("%s. It is skipped.", fault)
        return None
