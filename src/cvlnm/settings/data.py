"""Settings of the input files and of the stages that read text."""

from pathlib import Path
from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from cvlnm.settings.section import Section


class DataFiles(Section):
    """Where the inputs are, relative to `data_dir`."""

    captions: Path | None = None
    """Captions and splits, as Karpathy JSON."""
    images: Path | None = None
    """The folder of the captioned photos."""
    visual_genome: Path | None = None
    """The folder of `image_data.json`, `objects.json` and `attributes.json`."""
    visual_genome_images: Path | None = None
    """The folder of the photos with boxes, or of `VG_100K` and `VG_100K_2`."""
    aliases: Path | None = None
    """Optional. Lines of comma-separated object names; each line's first name stands for all."""
    conceptnet: Path | None = None
    """The ConceptNet dump (`.csv` or `.csv.gz`) or a conceptnet-lite database (`.db`)."""
    conllu: Path | None = None
    """The captions' Penn tags, for `tags.tagger: conllu`."""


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
    """The vocabulary and the encoded captions."""

    min_count: PositiveInt = 5
    """A word seen fewer times becomes UNK."""
    count_in: Literal["train", "all"] = "train"
    """The splits in which words are counted."""
    max_words: PositiveInt = 16
    """Training captions are cut to this length, and no generated caption is longer."""


class TagSettings(Section):
    """Part-of-speech tags."""

    tagger: Literal["stanza", "spacy", "conllu"] = "stanza"
    """`conllu` reads `data.conllu` in place of running a tagger."""
    model: str = ""
    """A spaCy pipeline's name or folder, or a stanza tagger's file. Empty means the English one."""


class ModuleTable(Section):
    """The Penn tags of each module; `*` matches any ending. Other tags go to FUNCTION."""

    object: tuple[str, ...] = ("NN*",)
    """Tags of the OBJECT module."""
    attribute: tuple[str, ...] = ("JJ*",)
    """Tags of the ATTRIBUTE module."""
    relation: tuple[str, ...] = ("VB*", "IN", "TO", "RP", "CD")
    """Tags of the RELATION module."""


class TripletSettings(Section):
    """The ConceptNet triplets in the drafter's memory."""

    count: PositiveInt = 10_000
    """K, the number of triplets kept, heaviest first."""
    drop_lexical: bool = True
    """Leave out FormOf, DerivedFrom and the Etymologically* relations."""
