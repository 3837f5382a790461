"""References, from COCO's annotations or from any caption file that training takes."""

import logging
import posixpath
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cvlnm.data.captions import join_entries, read_entries
from cvlnm.data.captions.entries import Entry, file_name
from cvlnm.data.captions.json_files import karpathy_file, karpathy_id, text_of
from cvlnm.data.containers import own_name
from cvlnm.data.faults import collecting_faults
from cvlnm.data.flags import LEFT_OUT, is_flagged
from cvlnm.data.names import NameIndex, is_photo
from cvlnm.data.photos import Photo
from cvlnm.data.text import split_words
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import ImageId
from cvlnm.evaluation.json_entries import caption_in, field_in, id_in, numbered
from cvlnm.files import limits
from cvlnm.files.text import read_json
from cvlnm.settings.data import ColumnSettings
from cvlnm.settings.text import Splitting

USUAL_COLUMNS = ColumnSettings()

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReferenceSet:
    """Image ids are text, so that 42 in one file is "42" in another."""

    texts: dict[ImageId, list[str]]
    """An image whose references are all flagged has none."""
    files: Mapping[str, str]
    """Of the images whose file is known."""

    @classmethod
    def of(cls, photos: Sequence[Photo]) -> Self:
        return cls({str(x.id): x.references for x in photos}, {str(x.id): x.file for x in photos})

    @classmethod
    def read(cls, path: Path, columns: ColumnSettings = USUAL_COLUMNS) -> Self:
        content = read_json(path, limit=limits.TEXT_BYTES) if _is_json_object(path) else None
        if not isinstance(content, dict):
            entries = _joined_entries(path, columns)
            return cls(
                {str(x.name): x.references for x in entries}, {str(x.name): x.file for x in entries}
            )
        texts: dict[ImageId, list[str]] = defaultdict(list)
        pairs = list(_reference_pairs(content, path))
        for image, text in pairs:
            texts[image] += [] if text is None else [text]
        if flagged := sum(text is None for _, text in pairs):
            logger.warning("%s: left out %d references %s.", path, flagged, LEFT_OUT)
        if not texts:
            raise CvlnmError(
                f"{path} holds no references. Give a caption file that training takes, or COCO's "
                'annotation format: {"annotations": [{"image_id": 1, "caption": "a dog"}, ...]}.'
            )
        return cls(dict(texts), {x: file for x, file in _files_in(content) if x in texts})

    def find(self, name: str) -> str | None:
        """The image that an id or a photo's path means. A `ValueError` says if several fit."""
        if name in self.texts:
            return name
        match self.fitting(name):
            case [one, another, *_]:
                either = " or ".join(self.files.get(x, x) for x in (one, another))
                raise ValueError(f"{name} could be {either}")
            case found:
                return found[0] if found else None

    def fitting(self, name: str) -> list[str]:
        spellings = (x.split("/") for x in (file_name(name), own_name(file_name(name))))
        return next((found for parts in spellings for found in self._fits(parts) if found), [])

    def _fits(self, parts: Sequence[str]) -> Iterator[list[str]]:
        """A path may begin higher up than the references', but not lead through another folder."""
        *folders, last = parts
        if not is_photo(last) and last.isdecimal() and not folders:
            # An unknown id is not the file name of an image that has an id of its own.
            yield [x for x in self._index.candidates(last) if self.files.get(x, x) == x]
            return
        yield from (self._index.candidates("/".join(parts[n:])) for n in range(len(folders)))
        named = self._index.candidates(last)
        yield [x for x in named if not (folders and "/" in own_name(self.files.get(x, x)))]
        numbers = self._index.candidates(posixpath.splitext(last)[0])
        yield [x for x in numbers if not is_photo(self.files.get(x, x))]

    @cached_property
    def _index(self) -> NameIndex[str]:
        files = {image: self.files.get(image, image) for image in map(str, self.texts)}
        return NameIndex((name, x) for x, file in files.items() for name in (file, own_name(file)))


def read_training_captions(
    path: Path,
    columns: ColumnSettings,
    known: ReferenceSet,
    scored: Iterable[ImageId],
    splitting: Splitting = "simple",
) -> list[list[str]]:
    """The words of those in its training split or, without splits, of the other photos."""
    entries, held_out = _joined_entries(path, columns), set(scored)
    if any(entry.split for entry in entries):
        entries = [entry for entry in entries if entry.split == "train"]
    else:
        entries = [x for x in entries if not held_out & {str(x.name), *known.fitting(x.file)}]
    if not (captions := [tokens for entry in entries for tokens in entry.tokens]):
        raise CvlnmError(
            f"{path} has no training split, and no photos beside the scored ones. "
            "Give the captions that the system was trained on."
        )
    if splitting == "simple":
        return captions
    return [split_words(text, splitting) for entry in entries for text in entry.references]


def _joined_entries(path: Path, columns: ColumnSettings) -> list[Entry]:
    with collecting_faults(path) as faults:
        return join_entries(read_entries(path, columns), faults, {})


def _is_json_object(path: Path) -> bool:
    """COCO's and Karpathy's files may have any name here, and need neither photos nor splits."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or not path.is_file():
        return suffix == ".json"
    with path.open("rb") as file:
        return file.read(99).removeprefix(BOM_UTF8).lstrip().startswith(b"{")


def _files_in(content: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for image in content["images"] if isinstance(content.get("images"), list) else ():
        match image:
            case {"id": image_id, "file_name": str(name)} if name.strip():
                yield str(image_id), file_name(name)
            case {"filename": str(name), "sentences": _} if name.strip():
                yield str(karpathy_id(image)), karpathy_file(image)


def _reference_pairs(content: Any, path: Path) -> Iterator[tuple[str, str | None]]:
    """None stands for a flagged reference."""
    match content:
        case {"annotations": list(annotations)}:
            for place, entry in numbered(annotations, f"{path}, annotation"):
                image = id_in(entry, "image_id", place)
                try:
                    yield image, None if is_flagged(entry) else caption_in(entry, "caption", place)
                except ValueError as error:
                    raise CvlnmError(f"{place}: {error}. Mend or remove it.") from None
        case {"images": [{"sentences": _}, *_] as images}:
            with collecting_faults(path) as faults:
                for place, entry in numbered(images, "image"):
                    sentences = field_in(entry, "sentences", f"{path}, {place}", list, "a list")
                    with faults.at(place):
                        texts = (None if is_flagged(s) else text_of(s) for s in sentences)
                        yield from ((str(karpathy_id(entry)), text) for text in texts)
