"""Writes each caption into a text file or an XMP file beside its photo."""

from collections import Counter
from collections.abc import Collection
from functools import cache
from pathlib import Path

from cvlnm.data import xmp
from cvlnm.data.names import is_photo
from cvlnm.files import limits
from cvlnm.files.atomic import replacing
from cvlnm.files.folders import naming_file_in_errors

KINDS = ("txt", "xmp")


class SideFiles:
    takes_confidence = False

    def __init__(self, kind: str, overwrite: bool) -> None:
        self._kind, self._overwrite, self._stems = kind, overwrite, cache(_photo_stems)

    def has(self, photo: Path) -> bool:
        file = self._file_of(photo)
        with naming_file_in_errors(file, "Mend it, or move it away."):
            content = _content(file)
            return bool(content and (self._kind == "txt" or xmp.text_in(content, xmp.ALT_TEXT)))

    def begin(self, photos: Collection[Path]) -> None:
        """Each file is replaced only once its caption is ready."""

    def add(self, photo: Path, caption: str, confidence: float | None) -> None:
        file, content = self._file_of(photo), f"{caption}\n".encode()
        if self._kind == "xmp":  # It may hold a photo editor's work, which must stay.
            content = xmp.with_caption(_content(file) or xmp.EMPTY, caption, self._overwrite)
        with replacing(file) as partial:
            partial.write_bytes(content)

    def end(self) -> None:
        """Nothing is held back."""

    def _file_of(self, photo: Path) -> Path:
        """Return dog.txt, or dog.jpg.txt if that is there already or a dog.png is beside it."""
        whole, short = Path(f"{photo}.{self._kind}"), photo.with_suffix(f".{self._kind}")
        is_shared = self._stems(photo.parent)[photo.stem.casefold()] > 1
        return whole if whole.exists() or is_shared or not is_photo(photo.name) else short


def _photo_stems(folder: Path) -> Counter[str]:
    return Counter(file.stem.casefold() for file in folder.glob("*") if is_photo(file.name))


def _content(file: Path) -> bytes:
    if not file.exists():
        return b""
    limits.check_size(file, limits.SIDE_FILE_BYTES)
    return file.read_bytes().strip()
