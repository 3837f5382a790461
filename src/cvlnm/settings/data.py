"""Settings of the input files and of the stages that read text."""

from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from cvlnm.settings.section import OneNeedsNoBrackets, Section

BYTES = 256
PAPERS_CUT = 16
MOST_SKIPPED = 10
"""A benchmark comes with a few damaged photos. More mean that the copy is incomplete."""
MAVEN = "maven:"
BENCHMARKS = ("dataset_coco.json", "dataset_flickr30k.json", "dataset_flickr8k.json")
"""Karpathy's files. Their splits and words stay as published, so that scores can be compared."""


def are_own_captions(captions: object) -> bool:
    """Return whether a value of `data.captions` names the user's data, and not a benchmark."""
    return isinstance(captions, str | Path) and Path(captions).name not in BENCHMARKS


class DataFiles(Section):
    """Where the inputs are, relative to `data_dir`."""

    captions: Path | None = None
    """A caption file, or a data set's folder, Parquet file or tar: see docs/own-data.md."""
    images: Path | None = None
    """The folder, zip or tar of the photos. A data set that holds its photos needs none."""
    train_list: Path | None = None
    """The training photos, one a line. Without it, they are all that the next two leave."""
    val_list: Path | None = None
    """The validation photos. Lists take the place of any splits in `captions`."""
    test_list: Path | None = None
    """The test photos."""
    features: Annotated[tuple[Path, ...], OneNeedsNoBrackets] = ()
    """Features to import: bottom-up or LXMERT TSV, Meshed-Memory HDF5, or folders of `.npz`."""
    annotations: Path | None = None
    """The folder of COCO's 2014 annotation files, for its official split and its test server."""
    test_images: Path | None = None
    """The folder of COCO's test2014 photos, for its test server."""
    visual_genome: Path | None = None
    """The folder of `image_data.json`, `objects.json` and `attributes.json`."""
    boxes: Path | None = None
    """In place of `visual_genome`: a file of instances in COCO's format."""
    visual_genome_images: Path | None = None
    """The folder of the photos with boxes, or of `VG_100K` and `VG_100K_2`. Or else `images`."""
    aliases: Path | None = None
    """Optional. Lines of comma-separated object names; each line's first name stands for all."""
    conceptnet: Path | None = None
    """The ConceptNet dump (`.csv` or `.csv.gz`) or a conceptnet-lite database (`.db`)."""
    conllu: Path | None = None
    """The captions' Penn tags, for `tags.tagger: conllu`."""
    corenlp: Path | None = None
    """For SPICE: the folder of CoreNLP 3.6.0's two jars."""
    word_vectors: Path | None = None
    """For WMD: a word2vec file."""
    stop_words: Path | None = None
    """For WMD: the words to ignore."""
    instances: tuple[Path, ...] = ()
    """For CHAIR: COCO's instance annotations, which together list every scored photo."""
    synonyms: Path | None = None
    """For CHAIR: its synonym table."""

    @model_validator(mode="after")
    def _files_agree(self) -> Self:
        held_out = self.val_list, self.test_list
        if (self.train_list or any(held_out)) and not all(held_out):
            raise ValueError("lists of photos need both val_list and test_list")
        if self.boxes and self.visual_genome:
            raise ValueError("boxes and visual_genome both give boxes. Set one to null")
        return self


class ColumnSettings(Section):
    """The columns or keys of `data.captions`, where their names are not the usual ones."""

    image: str = ""
    """The photo, or its file below `data.images`. Among side files, the ending of its name."""
    caption: str = ""
    """Its caption. Among side files, the ending of its file or a key of the JSON file."""
    id: str = ""
    """Its id in the results and in imported features."""
    split: str = ""
    """Its split."""
    lines: Literal["auto", "separate", "joined"] = "auto"
    """Whether the lines of a side file are separate captions, or one. `auto` stops if in doubt."""


class SplitSettings(Section):
    """The splits that are drawn where neither `data.captions` nor lists give any."""

    val: float = Field(default=0.1, ge=0, lt=0.5)
    """Each photo's chance of being drawn for validation. With 0, the last epoch is kept."""
    test: float = Field(default=0.1, ge=0, lt=0.5)
    """Its chance of being drawn for testing. With 0, there is a model but no score."""
    limit: PositiveInt = 5000
    """The most photos in either."""
    seed: NonNegativeInt = 0
    """Seed of the draw."""
    subset: dict[Literal["train", "val", "test"], PositiveInt] = Field(default_factory=dict)
    """Use only so many photos of any split, drawn or given, as in `{train: 300}`."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class Download(Section):
    """Named rows, each a file to fetch if `data_dir` lacks what it provides."""

    url: str = Field(pattern=rf"^(https?://\S+|{MAVEN}[\w.-]+(:[\w.-]+){{2,3}})$")
    """Its address or `maven:` coordinates. A copy in `data_dir`/`downloads` is used instead."""
    sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """Its checksum. Without one, it is held to that of its first use."""
    members: tuple[str, ...] = ()
    """The files or folders of a zip that it provides. With none, it provides itself."""
    folder: Path
    """The folder of `data_dir` in which they are looked for, each by the last part of its name."""
    photos: NonNegativeInt = 0
    """The photos that it describes, or that a copy of its folder must have at least."""
    size: NonNegativeInt = 0
    """Its bytes, if they are known, for which the disk must have room."""

    @property
    def file_name(self) -> str:
        if self.url.startswith(MAVEN):  # Its group, artifact, version and any classifier follow.
            return "-".join(self.url.split(":")[2:]) + ".jar"
        return PurePosixPath(urlsplit(self.url).path).name

    @model_validator(mode="after")
    def _names_a_file(self) -> Self:
        if not self.file_name.strip("."):
            raise ValueError("url must end in a file's name")
        if self.file_name.endswith(".jar") and not self.sha256:
            raise ValueError("a jar is run, so its first copy cannot be trusted. Give its sha256")
        return self


class DemoSettings(Section):
    """Generated scenes, in place of photos, captions and boxes. `demo: null` turns them off."""

    seed: NonNegativeInt = 0
    """Seed of the scenes and their captions."""
    train: PositiveInt = 1000
    """Training scenes."""
    val: PositiveInt = 100
    """Validation scenes."""
    test: PositiveInt = 100
    """Test scenes."""


class CorpusSettings(Section):
    """The splits, the vocabulary and the encoded captions."""

    split: Literal["karpathy", "official"] = "karpathy"
    """The splits of `data.captions`, or COCO's own from `data.annotations`."""
    min_count: PositiveInt = 5
    """A word seen fewer times becomes UNK, and a piece seen fewer times is not learned."""
    count_in: Literal["train", "all"] = "train"
    """The splits in which words are counted."""
    max_words: PositiveInt | None = PAPERS_CUT
    """Captions are cut to this many words or pieces. Your own have `null`, which cuts none."""
    subwords: int | str | None = None
    """Write in pieces: a number of them to learn, or a language model's name or folder."""
    as_written: bool = True
    """With `subwords`, captions keep their case and punctuation."""
    seen_pieces: bool = False
    """Keep only the pieces that the captions use. It is on for the drafter `language-model`."""

    @field_validator("subwords", mode="before")
    @classmethod
    def _is_a_number_or_a_name(cls, given: object) -> object:
        value = int(given) if isinstance(given, str) and given.isdecimal() else given
        if value is None or (isinstance(value, str) and value.strip()):
            return value
        if not isinstance(value, int) or value <= BYTES:
            raise ValueError(
                f"give more than {BYTES} pieces, such as 4000, or a language model's name or "
                "folder. For whole words, give null"
            )
        return value


class TagSettings(Section):
    """Part-of-speech tags."""

    tagger: Literal["stanza", "spacy", "conllu"] = "stanza"
    """`conllu` reads `data.conllu` in place of running a tagger."""
    model: str = ""
    """A spaCy pipeline, a stanza tagger's file or stanza's folder. Empty means the English one."""
    shards: PositiveInt = 1
    """The jobs that share the tagging. Their number changes no tag."""


class ModuleTable(Section):
    """The Penn tags of each module; `*` matches any ending. Other tags go to FUNCTION."""

    object: tuple[str, ...] = ("NN*",)
    """Tags of the OBJECT module."""
    attribute: tuple[str, ...] = ("JJ*",)
    """Tags of the ATTRIBUTE module."""
    relation: tuple[str, ...] = ("VB*", "IN", "TO", "RP", "CD")
    """Tags of the RELATION module."""
    extra: tuple[str, ...] = ()
    """Tags of `model.cvlnm.extra_module`, which it takes from the others."""


class TripletSettings(Section):
    """The ConceptNet triplets in the drafter's memory."""

    count: PositiveInt = 10_000
    """K, the number of triplets kept, heaviest first."""
    drop_lexical: bool = True
    """Leave out FormOf, DerivedFrom and the Etymologically* relations."""
    both_ends: bool = False
    """Keep only triplets that have a word of the vocabulary at both ends, and not just one."""
