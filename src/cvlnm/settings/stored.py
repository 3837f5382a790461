"""What a model folder records of how its model, its vocabulary and its backbone were made."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from cvlnm.errors import CvlnmError
from cvlnm.files.digests import fingerprint
from cvlnm.files.folders import COPY_AGAIN
from cvlnm.files.records import check_format, read_any, read_description, read_record, validated
from cvlnm.files.text import write_json
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.settings.model import ModelSettings
from cvlnm.settings.section import Section
from cvlnm.settings.text import Splitting
from cvlnm.settings.vision import GridSettings

MODEL, MODEL_FORMAT = "model.json", 2
GRID, GRID_FORMAT = "grid.json", 2
VOCABULARY, VOCABULARY_FORMAT = "vocabulary.json", 2
EXTRACTOR, EXTRACTOR_FORMAT = "extractor.json", 1
DETECTOR, BACKBONE = "detector.json", "backbone"
"""A detector's description, and the folder in which it keeps any frozen backbone."""
RARITY, DECODING = "rarity.safetensors", "decoding.json"
CAPTION_MEMORY = "caption_memory.safetensors"
MODEL_FILES = [MODEL, "triplets.json", VOCABULARY, "weights.safetensors"]

type PythonFile = Annotated[str, Field(pattern=r"^(\w+/)*\w+\.py$")]
ExtractorFile = Literal[
    "grid.json", "config.json", "detector.json", "backbone/grid.json", "backbone/config.json"
]


class ModelDescription(BaseModel):
    format: int
    settings: ModelSettings
    feature_width: PositiveInt
    max_words: PositiveInt
    extractor: dict[str, Any]
    own_files: Annotated[list[PythonFile], Field(min_length=1)] | None = None
    """The user's names of the files of an own class, its own first. Older folders have none."""
    has_xe_model: bool = False

    @staticmethod
    def read(folder: Path) -> "ModelDescription":
        stored = read_description(folder / MODEL, ModelDescription, MODEL_FORMAT)
        if stored.format == 1:  # It had no choice of context.
            cvlnm = stored.settings.cvlnm.model_copy(update={"context": "h2"})
            stored.settings = stored.settings.model_copy(update={"cvlnm": cvlnm})
        return stored


class StoredDecoding(DecodingSettings):
    precision: Literal["fp32", "auto"] = "fp32"
    """It is `auto` unless the model was evaluated in fp32 wherever it ran."""

    @staticmethod
    def read(folder: Path) -> "StoredDecoding":
        return read_record(folder / DECODING, StoredDecoding, "Mend it.")

    @property
    def settings(self) -> DecodingSettings:
        return DecodingSettings(**self.model_dump(exclude={"precision"}))


class StoredSubwords(BaseModel):
    source: int | str
    as_written: bool
    tokenizer: dict[str, Any]
    """In the format of the tokenizers library."""
    pieces: list[NonNegativeInt] | None = None
    """The tokenizer's ids of the pieces that are kept, unless all are."""


class VocabularyDescription(BaseModel):
    splitting: Splitting = "simple"
    words: list[str] = []
    subwords: StoredSubwords | None = None

    @staticmethod
    def read(path: Path) -> "VocabularyDescription":
        if not isinstance(content := read_any(path), dict):  # Format 1 is a list of words.
            return VocabularyDescription(words=validated(path, content, list[str]))
        check_format(path, content.get("format"), VOCABULARY_FORMAT, COPY_AGAIN)
        return validated(path, content, VocabularyDescription)


class Preparation(Section):
    """How a photo becomes a backbone's input. The defaults are those of format 1."""

    size: PositiveInt
    # An int stays one, since keys are made from the JSON of an extractor's identity.
    mean: list[int | float]
    """The mean of values from 0 to 1, in the order in which the backbone takes the channels."""
    deviation: list[int | float]
    channels: Literal["rgb", "bgr"] = "rgb"
    resampling: Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"] = "bicubic"


class GridDescription(BaseModel):
    library: Literal["timm", "transformers"]
    preparation: Preparation
    settings: GridSettings

    @staticmethod
    def read(folder: Path) -> "GridDescription":
        return read_description(folder / GRID, GridDescription, GRID_FORMAT)


class ExtractorRecord(BaseModel):
    """Pins the settings of a model's extractor. Its weights are pinned by `model.json`."""

    format: int = EXTRACTOR_FORMAT
    files: dict[ExtractorFile, str]
    """A digest of each one's values, so that other line ends do not count as a change."""


def record_extractor(model: Path) -> None:
    write_json(model / EXTRACTOR, ExtractorRecord(files=_extractor_digests(model)).model_dump())


def check_extractor(model: Path) -> None:
    """Raise if the extractor's settings have changed since the model folder was published."""
    if not (model / EXTRACTOR).exists():  # The first two releases wrote none.
        return
    then = read_description(model / EXTRACTOR, ExtractorRecord, EXTRACTOR_FORMAT).files
    if changed := sorted(then.items() ^ _extractor_digests(model).items()):
        raise CvlnmError(
            f"{model / 'extractor' / changed[0][0]} is not the file that this model was trained "
            f"with, as {EXTRACTOR} shows, so its captions could be nonsense. {COPY_AGAIN}"
        )


def _extractor_digests(model: Path) -> dict[Any, str]:
    files = {name: model / "extractor" / name for name in get_args(ExtractorFile)}
    return {name: fingerprint(read_any(file)) for name, file in files.items() if file.exists()}


def check_decoding(model: Path, settings: DecodingSettings, remedy: str) -> None:
    """Raise if the model folder lacks a file that these settings need. `remedy` has {} for one."""
    first = model / "member-0" if (model / "member-0").exists() else model
    for setting, folder, file, is_needed in (
        ("consensus", first, RARITY, settings.consensus),
        ("memory", model, CAPTION_MEMORY, settings.uses_memory),
    ):
        if is_needed and not (folder / file).exists():
            raise CvlnmError(
                f"decoding.{setting} needs {file}, which {model} lacks. That file spells out "
                "training captions, so it is published only with a model that uses it. "
                f"{remedy.format(setting)}, or publish the model again with "
                f"decoding.{setting} set, which repeats no training."
            )
