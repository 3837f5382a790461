"""A data set as it is published: a folder or a container with both photos and captions."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from cvlnm.data import containers
from cvlnm.data.captions.entries import Entry
from cvlnm.data.captions.shards import whole_shards
from cvlnm.data.captions.side_files import find_samples, sample_entries
from cvlnm.data.captions.split_names import splits_of_paths
from cvlnm.data.captions.splits import with_hinted_splits
from cvlnm.data.containers import ARCHIVES, TABLES, TARS, is_container
from cvlnm.data.faults import Faults, NoColumns, collecting_faults
from cvlnm.data.names import is_photo, names_in, photo_index
from cvlnm.data.photos import Split
from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.settings.data import ColumnSettings

METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
"""The caption files of Hugging Face's ImageFolder."""
SHARD_KINDS = (TARS, TABLES, (".zip",))

type Reader = Callable[[Path, ColumnSettings, Faults], Iterator[Entry]]
type Parts = dict[str, list[Entry]]
"""The entries of each shard or metadata file. Those of a folder's side files come under ""."""


class Format(NamedTuple):
    kind: Literal["shards", "metadata", "side files"]
    files: list[str]


class DataSet(NamedTuple):
    folder: Path
    """Where its photos' paths start."""
    formats: list[Format]
    """The first of these that has captions is read."""

    @property
    def files(self) -> list[str]:
        """All the files that decide its captions, by their paths from `folder`."""
        return [name for own in self.formats for name in own.files]


def is_data_set(path: Path) -> bool:
    return is_container(path) or path.is_dir()


def find_data_set(path: Path, columns: ColumnSettings) -> DataSet:
    if not path.is_dir():
        return DataSet(path.parent, [Format("shards", [path.name])])
    _check_one_subset(path)
    names = names_in(path, broken_links=True)
    samples = find_samples(names, columns)
    beside = {name for sample in samples.values() for files in sample for name in files}
    metadata = Format("metadata", _metadata_files(names))
    shards = whole_shards(path, names)
    if any(is_photo(name) or is_container(name, ARCHIVES) for name in names):
        shards = [name for name in shards if name not in metadata.files]
    else:
        metadata = Format("metadata", [name for name in metadata.files if name not in shards])
    formats = [
        Format("side files", [x for x in names if beside and (x in samples or x in beside)]),
        *(Format("shards", [x for x in shards if is_container(x, kind)]) for kind in SHARD_KINDS),
    ]
    # Without loose photos, a metadata file may only be an index of the tars or tables beside it.
    formats.insert(0 if any(map(is_photo, names)) else -1, metadata)
    if formats := [own for own in formats if own.files]:
        return DataSet(path, formats)
    raise CvlnmError(
        f"{path} holds no Parquet, Arrow or tar files, no metadata.csv, and no photo with a .txt "
        "file beside it. Give the folder of a data set, or a caption file. For XMP files, set "
        "columns.caption to xmp."
    )


def read_data_set(path: Path, columns: ColumnSettings, read_text: Reader) -> list[Entry]:
    folder, formats = find_data_set(path, columns)
    reader = _FormatReader(folder, columns, read_text)
    parts: Parts = {}
    for own in formats:
        # Nobody can mend a row of a shard by hand, and the web's captions are often empty.
        faults = Faults(path, may_lack_captions=own.kind == "shards")
        if any(parts.values()):
            _check_nothing_is_passed_over(path, parts, reader.other_entries(own, faults))
            continue
        parts = reader.parts(own, faults)
        if any(parts.values()) or str(faults) or own is formats[-1]:
            faults.report()
    entries = with_hinted_splits([entry for part in parts.values() for entry in part], path)
    if not any(entry.split for entry in entries):
        paths = [_split_path(entry, name) for name, part in parts.items() for entry in part]
        named = splits_of_paths(paths)
        # Alone, a folder called train may hold photos of trains.
        if any(splits_of_paths(parts).values()) or set(named.values()) - {"train", None}:
            entries = [x._replace(split=named[at]) for x, at in zip(entries, paths, strict=True)]
    return with_own_ids(entries)


def with_own_ids(entries: Sequence[Entry]) -> list[Entry]:
    """A photo in a container keeps its id or its name, unless other shards use it again."""
    files: dict[int | str, set[str]] = defaultdict(set)
    ids = [containers.own_name(entry.file) if entry.id is None else entry.id for entry in entries]
    for entry, photo_id in zip(entries, ids, strict=True):
        files[photo_id].add(entry.file)
    return [
        entry
        if containers.own_name(entry.file) == entry.file
        else entry._replace(id=photo_id if len(files[photo_id]) == 1 else None)
        for entry, photo_id in zip(entries, ids, strict=True)
    ]


class _FormatReader(NamedTuple):
    folder: Path
    columns: ColumnSettings
    read_text: Reader

    def parts(self, own: Format, faults: Faults) -> Parts:
        if own.kind == "side files":
            names = names_in(self.folder, broken_links=True)
            return {"": list(sample_entries("", names, self._side_file, self.columns, faults))}
        if own.kind == "metadata":
            return {name: self._metadata(name, faults) for name in own.files}
        seen: dict[Split | None, dict] = defaultdict(dict)
        splits = splits_of_paths(own.files)
        return {name: self._shard(name, faults, seen[splits[name]]) for name in own.files}

    def other_entries(self, own: Format, faults: Faults) -> Iterator[Entry]:
        """Yield the entries of a format that is not the one read. Its tables may hold anything."""
        for files in [own.files] if own.kind == "side files" else ([name] for name in own.files):
            try:
                parts = self.parts(own._replace(files=files), faults)
            except CvlnmError as error:
                if own.kind == "metadata" or isinstance(error, NoColumns):
                    continue
                raise
            yield from (entry for part in parts.values() for entry in part)

    def _side_file(self, name: str) -> bytes:
        limits.check_size(path := self.folder / name, limits.SIDE_FILE_BYTES)
        with containers.naming_container_in_errors(path):
            return path.read_bytes()

    def _shard(self, shard: str, faults: Faults, seen: dict) -> list[Entry]:
        if is_container(shard, TABLES):
            from cvlnm.data.captions.arrow_tables import table_entries  # It imports pyarrow.

            return list(table_entries(self.folder, shard, self.columns, faults, seen))
        names = containers.archive_names(path := self.folder / shard)
        if not any(map(is_photo, names)) and (inner := next(filter(is_container, names), None)):
            raise CvlnmError(f"{path} holds {inner}, which cannot be read inside it. Unpack it.")

        def read(member: str) -> bytes:
            with containers.naming_container_in_errors(path):
                return containers.read_member(str(path), member)

        metadata = [name for name in _metadata_files(names) if not is_container(name)]
        if not metadata or any(map(any, find_samples(names, self.columns).values())):
            return list(sample_entries(f"{shard}/", names, read, self.columns, faults))
        entries = []
        for name in metadata:
            with TemporaryDirectory() as scratch:  # The readers of caption files take a path.
                (copy := Path(scratch, posixpath.basename(name))).write_bytes(read(name))
                try:
                    entries += self._listed(copy, f"{shard}/{name}")
                except CvlnmError as error:
                    raise CvlnmError(str(error).replace(str(copy), f"{path}/{name}")) from None
        return entries

    def _metadata(self, name: str, faults: Faults) -> list[Entry]:
        """Read a metadata file, whose photos lie below its folder, loose or in archives."""
        start = posixpath.dirname(name)
        if is_container(name):
            entries = self._shard(name, faults, {})
            if any(entry.file.startswith(f"{name}/") for entry in entries):  # It holds its photos.
                return entries
            entries = [x._replace(file=posixpath.join(start, x.file)) for x in entries]
        else:
            entries = self._listed(self.folder / name, name)
        if not (lost := {x.file for x in entries if not (self.folder / x.file).exists()}):
            return entries
        archives = (x for x in names_in(self.folder / start) if is_container(x, ARCHIVES))
        index = photo_index(
            f"{archive}/{member}"
            for archive in archives
            for member in containers.archive_names(self.folder / start / archive)
        )
        for at, entry in enumerate(entries):
            match entry.file in lost and index.candidates(entry.file.removeprefix(f"{start}/")):
                case [packed]:
                    entries[at] = entry._replace(file=posixpath.join(start, packed))
                case [one, another, *_]:
                    faults.add(entry.place, f"it could name {one} or {another}. Write which.")
        return entries

    def _listed(self, file: Path, name: str) -> list[Entry]:
        """Read a metadata file of text, whose photos' paths start in the folder of `name`."""
        start = posixpath.dirname(name)
        with collecting_faults(file) as faults:
            return [
                x._replace(place=f"{name}, {x.place}", file=posixpath.join(start, x.file))
                for x in self.read_text(file, self.columns, faults)
            ]


def _metadata_files(names: Sequence[str]) -> list[str]:
    return [name for name in names if posixpath.basename(name) in METADATA]


def _check_nothing_is_passed_over(path: Path, parts: Parts, others: Iterator[Entry]) -> None:
    """Refuse captioned photos in a second format, unless they only repeat those that are read."""
    entries = [entry for part in parts.values() for entry in part]
    files = {entry.file for entry in entries}
    captions = {(Path(x.file).stem, text) for x in entries for text in x.references}
    for other in others:
        is_copy = captions >= {(Path(other.file).stem, text) for text in other.references}
        if not (is_copy or other.file in files):
            raise CvlnmError(
                f"{path} holds different photos in two formats, as in {entries[0].place} and in "
                f"{other.place}. Give the subfolder or the file of one, move the other away, or "
                "convert it."
            )


def _split_path(entry: Entry, source: str) -> str:
    """Return the path that may name an entry's split. A table's `val2014/a.jpg` names none."""
    if is_container(source, TABLES) and not source.endswith(METADATA):
        return source
    start, folder = posixpath.dirname(source), posixpath.dirname(entry.file)
    return folder if folder.startswith(start) else f"{start}/{folder}"


def _check_one_subset(folder: Path) -> None:
    """A repository's subsets, such as its languages, must not be mixed unnoticed."""
    if not (card := folder / "README.md").is_file():
        return
    limits.check_size(card, limits.TEXT_BYTES)
    header = card.read_text(encoding="utf-8", errors="replace").partition("\n---")[0]
    if len(subsets := dict.fromkeys(re.findall(r"config_name: *['\"]?([^\s'\"]+)", header))) > 1:
        raise CvlnmError(
            f"{card} lists several subsets: {', '.join(subsets)}. Give the subfolder of one."
        )
