"""The one reader of the files that are scored: captions, references and ratings, in any format."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cvlnm.data.captions import read_entries
from cvlnm.data.captions.columns import Columns, find_columns
from cvlnm.data.captions.data_sets import is_data_set
from cvlnm.data.captions.entries import Entry, check_length, file_name, id_of
from cvlnm.data.captions.json_files import is_json, karpathy_file, read_json_records, text_of
from cvlnm.data.captions.records import record_entries
from cvlnm.data.captions.tables import table_rows
from cvlnm.data.faults import Faults, NoCaption, collecting_faults
from cvlnm.data.flags import is_flagged
from cvlnm.errors import CvlnmError
from cvlnm.settings.data import ColumnSettings

_SETTING = re.compile(r"\bcolumns\.(image|caption|id|split|lines)\b")
_ADVICE_ON_SETTINGS = re.compile(r", (or set|and) columns\.\w+( and columns\.\w+| is not set)")
_PREDICTION = re.compile(r"\b(pred|hyp)s?\b|predict|hypothes|generated|candidate", re.IGNORECASE)


class Record(NamedTuple):
    place: str
    image: str
    """The image's id or else its file, as text, so that 42 in one file is "42" in another."""
    file: str
    """The image's file or else its id."""
    texts: list[str]
    """A record that is flagged as unusable has none."""
    others: Sequence[tuple[str, Any]] = ()
    """The names and values of its further columns."""
    is_annotation: bool = False
    """Whether it is in COCO's or Karpathy's format for data sets."""
    has_id: bool = True


class ColumnChoice(NamedTuple):
    """The columns that the user has named for a file, and the flag that names them, if any."""

    columns: ColumnSettings = ColumnSettings()
    flag: str = ""

    @contextmanager
    def naming_flag_in_errors(self) -> Iterator[None]:
        """Reword the advice of training's readers, whose settings do not apply to this file."""
        try:
            yield
        except CvlnmError as error:
            text = str(error).replace("change data.captions", "give another file")
            if not self.flag:
                raise CvlnmError(_ADVICE_ON_SETTINGS.sub("", text)) from error
            raise CvlnmError(_SETTING.sub(rf"{self.flag} \1=VALUE", text)) from error


USUAL_COLUMNS = ColumnChoice()


def read_records(
    path: Path, choice: ColumnChoice = USUAL_COLUMNS, generated: bool = False, rest: str = ""
) -> list[Record]:
    """Read any caption file or data set that training takes. It needs no photos and no splits.

    A `generated` caption may be empty. In a table without a header, the columns after the second
    are called `rest`.
    """
    with choice.naming_flag_in_errors(), collecting_faults(path) as faults:
        if is_data_set(path):
            return list(map(_of_entry, read_entries(path, choice.columns)))
        records: list[Record] = []
        content: Any = (
            read_json_records(path, faults)
            if is_json(path)
            else table_rows(path, choice.columns, faults, rest)
        )
        if isinstance(content, dict):
            return list(_annotations(content, faults))
        for place, row in content:
            with faults.at(place):
                records += _of_row(place, row, choice.columns, faults, generated)
    # A table may give a photo's id in only one of its rows.
    ids = {record.file: record.image for record in records if record.has_id}
    return [x if x.has_id else x._replace(image=ids.get(x.file, x.file)) for x in records]


def _of_row(
    place: str, row: Any, settings: ColumnSettings, faults: Faults, generated: bool
) -> list[Record]:
    """`row` is a JSON value, or a tuple of a table's names and cells."""
    if isinstance(row, dict) and generated and row.keys() >= {"image_id", "caption"}:
        # COCO's result format allows any further keys, such as the references under `captions`.
        usual = {"caption": "caption"}
        if "file_name" in row:
            usual["image"] = "file_name" if row["file_name"] else "image_id"
        settings = settings.model_copy(update=usual | settings.model_dump(exclude_defaults=True))
    names, values = (tuple(row), list(row.values())) if isinstance(row, dict) else ((), [])
    names, values = row if isinstance(row, tuple) else (names, values)
    if not (columns := find_columns(names, settings)):
        return list(map(_of_entry, record_entries(place, row, settings, faults)))
    others = [(name, values[at]) for name, at in columns.others]
    if generated:
        _check_generated(columns, names, values, settings)
    try:
        return [_of_entry(columns._replace(split=None).entry(place, values), others)]
    except NoCaption:
        if not generated or not (texts := columns.texts(values)) or None in texts:
            raise
    file = file_name(values[columns.image])
    image = None if columns.id is None else id_of(values[columns.id])
    texts = [text for text in texts if text] or [""]
    return [_of_entry(Entry(place, file, image, None, texts, []), others)]


def _check_generated(
    columns: Columns, names: Sequence[str], values: Sequence[Any], settings: ColumnSettings
) -> None:
    """A table of results often has its references under `caption`, and those would score 100."""
    for at in columns.captions:
        check_length(str(values[at]))
    for name, at in () if settings.caption else columns.others:
        if _PREDICTION.search(name.replace("_", " ")) and " " in str(values[at]).strip():
            either = f"{names[columns.captions[0]]!r} and {name!r}"
            raise ValueError(f"{either} could each be the caption, and columns.caption is not set")


def _of_entry(entry: Entry, others: Sequence[tuple[str, Any]] = ()) -> Record:
    image, has_id = str(entry.name), entry.id is not None
    return Record(entry.place, image, entry.file, entry.references, others, has_id=has_id)


def _annotations(content: Mapping[str, Any], faults: Faults) -> Iterator[Record]:
    """Read COCO's or Karpathy's format, of which the published scorer needs only ids and texts."""
    files = {}
    images, annotations = (content.get(key) for key in ("images", "annotations"))
    is_coco = isinstance(annotations, list)
    for number, image in enumerate(images if isinstance(images, list) else (), 1):
        with faults.at(place := f"image {number}"):
            if not is_coco:
                cocoid = image.get("cocoid")
                file = karpathy_file(image) if "filename" in image or cocoid is None else cocoid
                for sentence in image["sentences"]:
                    texts = [] if is_flagged(sentence) else [text_of(sentence)]
                    name = file if cocoid is None else cocoid
                    yield Record(place, str(name), str(file), texts, is_annotation=True)
            elif isinstance(image, dict) and image.get("file_name"):
                files[str(image.get("id"))] = file_name(image["file_name"])
    for number, annotation in enumerate(annotations if isinstance(annotations, list) else (), 1):
        with faults.at(place := f"annotation {number}"):
            if not isinstance(image_id := annotation["image_id"], int | str):
                raise ValueError(f"an id must be a whole number or text, not {image_id!r:.60}")
            name = str(image_id).strip()
            texts = [] if is_flagged(annotation) else [annotation["caption"]]
            for text in texts:
                if not isinstance(text, str):
                    raise ValueError(f"a caption must be text, not {text!r:.60}")
                check_length(text)
            yield Record(place, name, files.get(name, name), texts, is_annotation=True)
