"""Typed settings. The papers' values are the defaults, and an unknown key is an error."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)
from pydantic_core import to_jsonable_python

from cvlnm.settings.data import (
    ColumnSettings,
    CorpusSettings,
    DataFiles,
    DemoSettings,
    Download,
    ModuleTable,
    SplitSettings,
    TagSettings,
    TripletSettings,
)
from cvlnm.settings.decoding import DecodingSettings, SampleSettings
from cvlnm.settings.dotted import with_defaults
from cvlnm.settings.model import ModelSettings
from cvlnm.settings.scoring import ScoringSettings
from cvlnm.settings.section import Section
from cvlnm.settings.text import TextSettings, has_tagger, with_whole_captions, without_english
from cvlnm.settings.training import ScstSettings, XeSettings
from cvlnm.settings.transformers import LanguageModelSettings
from cvlnm.settings.vision import (
    AttributeBranchSettings,
    BranchSettings,
    DetectorSettings,
    FeatureSettings,
    GridSettings,
    VisualGenomeSettings,
)

Folder = Annotated[Path, AfterValidator(Path.expanduser)]


class RuntimeSettings(Section):
    """How jobs run. Changing these reruns nothing."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the networks run. `auto` takes a GPU if it can, and refuses weeks of work on a CPU."""
    gpu_partition: str | None = Field(default=None, min_length=1, coerce_numbers_to_str=True)
    """The Slurm partition of every job that needs a GPU."""
    processes: PositiveInt = 1
    """The processes that share each batch, on one machine. With `cuda`, each takes a GPU."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """The precision of the networks' products. `auto` is bf16 where that is faster."""
    fixed_shapes: bool | Literal["auto"] = "auto"
    """Pad batches to a few shapes, which a GPU replays as CUDA graphs. `auto` does so on a GPU."""
    compile: bool | Literal["auto"] = "auto"
    """Compile training steps in fixed shapes. `auto` does so for a long training on a GPU."""
    workers: PositiveInt | None = None
    """Threads that read features and photos ahead. Empty means 1, or up to 8 for each GPU."""
    checkpoint_minutes: NonNegativeFloat = 5.0
    """The time between checkpoints."""


class Settings(Section):
    """The run as a whole."""

    dataset: str = Field(default="custom", min_length=1, coerce_numbers_to_str=True)
    """The data set's name, which every result carries."""
    data_dir: Folder = Path("data")
    """The folder in which the paths of `data` start."""
    results_dir: Folder = Path("results")
    """The folder of all results."""
    experiment: str = "cvlnm"
    """The experiment that a stage's name, or no target at all, refers to."""
    redo: str | None = None
    """A stage to run again from scratch. Give it once, with `--config`."""
    edited_source: Literal["ask", "redo", "keep"] = "ask"
    """Whether an edit of cvlnm's source code trains stored models again. `ask` stops the run."""
    start_from: Folder | None = None
    """A model folder to fine-tune. It brings its architecture, words, triplets and extractor."""
    trained_model: Folder | None = Field(default=None, exclude=True)
    """A model folder to score on this data set as it is, without any training."""
    captions: Folder | None = Field(default=None, exclude=True)
    """A file of any system's captions, which is scored in place of a model's."""
    compare_with: tuple[str, ...] = Field(default=(), exclude=True)
    """Other experiments, whose scores and captions the report shows beside this one's."""
    seed: NonNegativeInt = 0
    """Seed of the captioner's weights, batches, dropout and samples."""
    seeds: tuple[NonNegativeInt, ...] = ()
    """Train with each, and report the mean and the spread. The first stands in for `seed`."""
    training_captions: PositiveInt | None = None
    """If given, only this many captions of each photo are trained on, chosen by the seed."""
    smoke_test: bool = False
    """Publish a model even if it diverged or learnt nothing. Changing it trains nothing again."""
    custom: dict[str, Any] = Field(default_factory=dict)
    """Any values for rules of your own. cvlnm does not read them."""
    runtime: RuntimeSettings = RuntimeSettings()
    data: DataFiles = DataFiles()
    downloads: dict[str, Download] = Field(default_factory=dict)
    demo: DemoSettings | None = None
    columns: ColumnSettings = ColumnSettings()
    splits: SplitSettings = SplitSettings()
    text: TextSettings = TextSettings()
    corpus: CorpusSettings = CorpusSettings()
    visual_genome: VisualGenomeSettings = VisualGenomeSettings()
    detector: DetectorSettings = DetectorSettings()
    object_branch: BranchSettings = BranchSettings()
    attribute_branch: AttributeBranchSettings = AttributeBranchSettings()
    grid: GridSettings = GridSettings()
    features: FeatureSettings = FeatureSettings()
    tags: TagSettings = TagSettings()
    modules: ModuleTable = ModuleTable()
    triplets: TripletSettings = TripletSettings()
    model: ModelSettings = ModelSettings()
    xe: XeSettings = XeSettings()
    scst: ScstSettings = ScstSettings()
    decoding: DecodingSettings = DecodingSettings()
    samples: SampleSettings = SampleSettings()
    scoring: ScoringSettings = ScoringSettings()

    def as_given(self) -> dict[str, Any]:
        """Return JSON values from which the very same settings are made again."""
        hidden = (x for x in self.model_fields_set if type(self).model_fields[x].exclude)
        values = self.model_dump(mode="json", exclude_unset=True)
        return values | {name: to_jsonable_python(getattr(self, name)) for name in hidden}

    @property
    def feature_kind(self) -> Literal["imported", "grid", "detector"]:
        return "imported" if self.data.features else "grid" if self.grid.backbone else "detector"

    @property
    def whole_photo_place(self) -> int | None:
        """The index of the region that shows the whole photo, if the features have one."""
        if self.feature_kind == "detector" and self.features.whole_photo:
            return 0
        return -1 if self.feature_kind == "grid" and self.grid.class_token else None

    @property
    def given_model(self) -> Path | None:
        """The folder that brings the architecture and the extractor, if any."""
        return self.trained_model or self.start_from

    @property
    def trains_detector(self) -> bool:
        return self.feature_kind == "detector" and not self.given_model

    @property
    def trains(self) -> bool:
        return not (self.trained_model or self.captions)

    @property
    def memorises_captions(self) -> bool:
        """A model that is scored as it is brings its own memory of captions."""
        return self.trains and self.decoding.uses_memory

    @property
    def trains_passes_in_turn(self) -> bool:
        """A model that is fine-tuned has both passes already, and they go on together."""
        is_new = self.trains and not self.start_from
        return bool(is_new and self.model.deliberate and self.xe.deliberator_epochs)

    @property
    def is_tagged(self) -> bool:
        return self.text.is_english or has_tagger(self.tags.model_dump())

    @model_validator(mode="before")
    @classmethod
    def _suits_the_captions(cls, values: Any) -> Any:
        return without_english(with_whole_captions(values)) if isinstance(values, dict) else values

    @model_validator(mode="before")
    @classmethod
    def _scst_averages_as_xe_does(cls, values: Any) -> Any:
        """Or else its epochs would compete with an averaged start, and lose."""
        match values:
            case {"xe": {"average_over": span}}:
                return with_defaults(values, {"scst.average_over": span})
        return values

    @model_validator(mode="before")
    @classmethod
    def _samples_are_as_many_as_scoring_asks(cls, values: Any) -> Any:
        match values:
            case {"scoring": {"samples": count}} if str(count).isdecimal() and int(count) > 1:
                return with_defaults(values, {"samples.count": count})
        return values

    @model_validator(mode="before")
    @classmethod
    def _a_language_model_brings_its_pieces_and_tower(cls, values: Any) -> Any:
        match values:
            case {"model": {"drafter": "language-model", "language_model": {"name": str(name)}}}:
                pass
            case {"model": {"drafter": "language-model"}}:
                name = LanguageModelSettings().name
            case _:
                return values
        if not name.strip():
            return values
        match values:
            case {"model": {"language_model": {"join": "chat"}}}:
                is_given = values.get("start_from") or values.get("trained_model")
                tower = {} if is_given else {"grid": {"backbone": name, "connector": True}}
                return with_defaults(values | tower, {"corpus.subwords": name})
        return with_defaults(values, {"corpus.subwords": name, "corpus.seen_pieces": True})

    @model_validator(mode="after")
    def _a_language_model_writes_its_pieces(self) -> Self:
        name, pieces = self.model.language_model.name, self.corpus.subwords
        if self.model.is_pretrained and pieces != name:
            raise ValueError(
                f"a language model writes in its own pieces, but model.language_model.name is "
                f"{name} and corpus.subwords is {pieces}. Make them the same"
            )
        return self

    @model_validator(mode="after")
    def _every_part_is_trained(self) -> Self:
        model, xe = self.model, self.xe
        if model.is_captioner and (self.data.features or model.feature_deviation):
            raise ValueError(
                "a captioner reads its own tower's vectors. Remove data.features and "
                "model.feature_deviation"
            )
        if not self.trains:
            return self
        if not (xe.epochs or model.is_captioner):
            raise ValueError("only a pretrained captioner does without XE. Raise xe.epochs")
        if not xe.epochs and model.deliberate and not xe.deliberator_epochs:
            raise ValueError("the deliberator must be trained. Give xe.deliberator_epochs")
        if xe.epochs and model.is_captioner and model.language_model.tuning == "frozen":
            raise ValueError("a frozen captioner has nothing to train. Set xe.epochs to 0")
        return self

    @field_validator("downloads")
    @classmethod
    def _rows_are_distinct(cls, rows: dict[str, Download]) -> dict[str, Download]:
        owners: dict[str, str] = {}
        for name, row in rows.items():
            if name == "stanza" or not re.fullmatch("[a-z0-9_]+", name):
                raise ValueError(f"rename {name!r} with a to z, digits and _, but not as stanza")
            if (owner := owners.setdefault(row.file_name, name)) != name:
                raise ValueError(f"{owner} and {name} both fetch {row.file_name}. Keep one")
        return rows

    @field_validator("seeds")
    @classmethod
    def _seeds_have_a_spread(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(seeds) == 1 or len(set(seeds)) < len(seeds):
            raise ValueError("a spread needs two or more different seeds. For one, set seed")
        return seeds

    @model_validator(mode="after")
    def _has_the_module_to_cut_off(self) -> Self:
        collocates = self.model.drafter == "cvlnm" and self.model.cvlnm.modules == "all"
        if self.decoding.without_module and not collocates:
            raise ValueError("decoding.without_module needs CVLNM with all its modules. Remove it")
        return self

    @model_validator(mode="after")
    def _has_one_set_of_photos(self) -> Self:
        data = self.data
        own = data.captions, data.images, data.visual_genome_images, data.visual_genome, data.boxes
        if self.demo and any(own):
            raise ValueError("data names photos, but so does demo. Add `demo: null` to your config")
        return self

    @model_validator(mode="after")
    def _extra_module_has_words(self) -> Self:
        if not (self.model.has_controller and self.trains):
            return self
        if self.modules.extra and not self.model.own_class:
            raise ValueError("modules.extra needs model.cvlnm.extra_module. Give both, or neither")
        supervised = self.xe.syntax_weight or (self.scst.epochs and self.scst.syntax_weight)
        if self.model.own_class and supervised and not self.modules.extra:
            raise ValueError(
                "the syntax loss would teach the controller never to use extra_module. "
                "List its tags in modules.extra, or set both syntax_weight to 0"
            )
        return self

    @model_validator(mode="after")
    def _heads_divide_features(self) -> Self:
        if self.trains_detector and not self.detector.has_backbone:
            self.model.check_width(self.detector.head_width)
        return self
