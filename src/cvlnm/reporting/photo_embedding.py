"""Finding photos by their ids, and putting them inside a page."""

from base64 import b64encode
from collections.abc import Collection
from io import BytesIO
from pathlib import Path

from PIL import Image

from cvlnm.data.images import UnreadablePhoto, photo_exists, read_image
from cvlnm.data.names import find_renamed, photo_root
from cvlnm.errors import CvlnmError

_LONGEST_SIDE = 512


def find_photos(ids: Collection[str], folder: Path) -> dict[str, Path]:
    """Return each id's photo. An id is a path below `folder`, or the COCO id that ends a name."""
    if not folder.exists():
        raise CvlnmError(f"{folder} is not a folder. Give --images the folder of `data.images`.")
    folder = photo_root(folder, ids)
    renamed, photos = find_renamed(ids, folder), {}
    for image in ids:
        match [folder / name for name in renamed.get(image, [image])]:
            case [path] if photo_exists(path):
                photos[image] = path
            case [one, another, *_]:
                raise CvlnmError(
                    f"Both {one} and {another} could be image {image}. "
                    "Give --images a folder that has only one of them."
                )
            case _:
                raise CvlnmError(
                    f"{folder} has no photo for image {image!r}. "
                    "Give --images the folder of `data.images`."
                )
    return photos


def data_url(path: Path) -> str:
    try:
        return embedded(read_image(path), _LONGEST_SIDE, quality=85)
    except UnreadablePhoto as fault:
        raise CvlnmError(f"{fault}. Replace it.") from fault


def embedded(photo: Image.Image, longest_side: int, quality: int) -> str:
    photo = photo.copy()
    photo.thumbnail((longest_side, longest_side))
    photo.info.clear()  # A JPEG's comment would be carried along.
    photo.save(encoded := BytesIO(), "JPEG", quality=quality)
    return f"data:image/jpeg;base64,{b64encode(encoded.getvalue()).decode()}"
