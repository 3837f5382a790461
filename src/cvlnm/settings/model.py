"""Settings of the captioner, its training and decoding."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from cvlnm.settings.section import Dropout, Section, Share
from cvlnm.settings.transformers import LanguageModelSettings, TransformerSettings

DRAFTERS = ("cvlnm", "att2in", "updown", "aoanet", "transformer", "language-model")
IMPORT_PATH = re.compile(r"(?!.*\.py:)\w+(\.\w+)*:\w+")
AN_IMPORT_PATH = "an import path such as ideas:MyClass, for a class in ideas.py"


class CvlnmSettings(Section):
    """CVLNM as the drafter. Symbols are those of its paper's Table 1."""

    module_width: PositiveInt = 1000
    """d_v, of each module's output."""
    hidden_width: PositiveInt = 1000
    """d_h, of both LSTMs."""
    embedding_width: PositiveInt = 1000
    """d_e, of words and of triplet terms."""
    attention_width: PositiveInt = 512
    """d_a, of the additive attentions."""
    controller_width: PositiveInt = 1000
    """d_z, of the controller."""
    memory_width: PositiveInt = 1000
    """d_m, of a triplet in the memory."""
    relation_heads: PositiveInt = 8
    """k, of the RELATION module. It must divide the features' width."""
    controller_heads: PositiveInt = 8
    """j, of the controller. It must divide `controller_width`."""
    dropout: Dropout = 0.5
    """The rate of every dropout."""
    modules: Literal["all", "object", "attribute", "relation"] = "all"
    """One module alone has no controller, FUNCTION module or memory."""
    fusion: Literal["soft", "hard", "ones"] = "soft"
    """The modules' weights: Col/S, Col/H, or Col/1, which has no controller."""
    controller: Literal["residual", "printed", "lstm"] = "residual"
    """Equations 11 and 13 with residual connections, or as printed, or an LSTM in their place."""
    context: Literal["h1", "h2"] = "h1"
    """What the controller and FUNCTION read: this step's h1, or the last step's h2."""
    layout: bool = True
    """The controller reads Z, the modules of the words so far."""
    memory: bool = True
    """Use the REASON module and its ConceptNet triplets."""
    scale_memory: bool = True
    """Divide the memory's attention scores by the root of `memory_width`."""
    attribute_features: bool = True
    """The ATTRIBUTE module reads R_A. Otherwise it reads R_O."""
    relation: Literal["attention", "transformer"] = "attention"
    """Equation 5, or the released code's two-layer Transformer, `module_width` wide."""
    mean_features: bool = False
    """As in the released code, the first LSTM also reads the mean region."""
    lstm_residual: bool = False
    """As in the released code, words are predicted from h1 + h2."""
    extra_module: str = ""
    """A fifth module of your own, as `file:Class`."""

    @property
    def module_count(self) -> int:
        return 4 + bool(self.extra_module)

    @model_validator(mode="after")
    def _extra_module_has_a_place(self) -> Self:
        if self.extra_module and not IMPORT_PATH.fullmatch(self.extra_module):
            raise ValueError(f"extra_module must be {AN_IMPORT_PATH}")
        if self.extra_module and self.modules != "all":
            raise ValueError("extra_module joins all four modules. Remove it, or `modules`")
        return self

    @property
    def has_controller(self) -> bool:
        return self.modules == "all" and self.fusion != "ones"

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.controller_width % self.controller_heads:
            raise ValueError("controller_width must be a multiple of controller_heads")
        if self.relation == "transformer" and self.module_width % self.relation_heads:
            raise ValueError("module_width must be a multiple of relation_heads")
        return self

    @model_validator(mode="after")
    def _memory_has_its_query(self) -> Self:
        if self.memory and self.modules != "all":
            raise ValueError("the memory needs all modules. Add `memory: false`")
        return self


class Att2inSettings(Section):
    """Att2in as the drafter."""

    width: PositiveInt = 512
    """Of the regions, the embeddings and the LSTM."""
    attention_width: PositiveInt = 512
    """Of the additive attention."""
    dropout: Dropout = 0.5
    """The rate of every dropout."""


class UpDownSettings(Section):
    """Up-Down as the drafter."""

    width: PositiveInt = 1000
    """Of the embeddings and both LSTMs."""
    region_width: PositiveInt = 1024
    """Of the projected regions and their mean."""
    attention_width: PositiveInt = 512
    """Of the additive attention."""
    dropout: Dropout = 0.5
    """The rate of every dropout."""


class MultiHeadSettings(Section):
    """What AoANet and the deliberator have in common."""

    width: PositiveInt = 1024
    """Of every layer."""
    heads: PositiveInt = 8
    """Of every attention. It must divide `width`."""
    dropout: Dropout = 0.5
    """The rate of dropout."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class AoaNetSettings(MultiHeadSettings):
    """AoANet as the drafter."""

    layers: NonNegativeInt = 6
    """Refining layers. With 0, the decoder attends to the projected regions."""
    gate_dropout: Dropout = 0.3
    """The rate before a refining layer's gate."""
    residual_dropout: Dropout = 0.1
    """The rate after that gate."""


class DeliberatorSettings(MultiHeadSettings):
    """CMA-DM, the second pass."""

    attends: Literal["both", "image", "draft"] = "both"
    """What the attention reads. One side alone needs `gating: plain`."""
    gating: Literal["cross", "none", "cross-without-query", "joint", "complementary", "plain"] = (
        "cross"
    )
    """How the sides modify each other. `none` keeps their GLUs, and `plain` drops those too."""
    residual: Literal["image", "draft", "both", "none"] = "image"
    """The sides whose attention also bypasses the GLU and the gate."""
    positions: bool = False
    """Add positions to the draft's words."""
    with_drafter: bool = False
    """Write the final caption by the mean of both passes' word probabilities, in SCST too."""

    @model_validator(mode="after")
    def _switches_agree(self) -> Self:
        if self.attends != "both" and self.gating != "plain":
            raise ValueError("one side has no other to be gated by. Add `gating: plain`")
        if self.gating == "plain" and self.residual != "none":
            raise ValueError("plain attention has nothing to bypass. Add `residual: none`")
        return self


class ModelSettings(Section):
    """The captioner."""

    drafter: str = "cvlnm"
    """What writes the first caption: [a built-in drafter](../docs/drafters.md), or `file:Class`."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for a drafter or a module of your own."""
    deliberate: bool = True
    """Revise each draft in a second pass."""
    cvlnm: CvlnmSettings = CvlnmSettings()
    att2in: Att2inSettings = Att2inSettings()
    updown: UpDownSettings = UpDownSettings()
    aoanet: AoaNetSettings = AoaNetSettings()
    transformer: TransformerSettings = TransformerSettings()
    language_model: LanguageModelSettings = LanguageModelSettings()
    deliberator: DeliberatorSettings = DeliberatorSettings()

    @field_validator("drafter")
    @classmethod
    def _is_a_drafter(cls, name: str) -> str:
        if name not in DRAFTERS and not IMPORT_PATH.fullmatch(name):
            raise ValueError(f"{name!r} is none of {', '.join(DRAFTERS)}, nor {AN_IMPORT_PATH}")
        return name

    def check_width(self, of_features: int) -> None:
        attends = self.drafter == "cvlnm" and self.cvlnm.relation == "attention"
        if attends and of_features % self.cvlnm.relation_heads:
            raise ValueError(
                f"model.cvlnm.relation_heads must divide the features' width, {of_features}"
            )

    @property
    def own_class(self) -> str:
        """The import path of the user's drafter or module, if the model has one."""
        if self.drafter == "cvlnm":
            return self.cvlnm.extra_module
        return "" if self.drafter in DRAFTERS else self.drafter

    @property
    def is_pretrained(self) -> bool:
        return self.drafter == "language-model"

    @property
    def has_memory(self) -> bool:
        return self.drafter == "cvlnm" and self.cvlnm.memory

    @property
    def has_controller(self) -> bool:
        return self.drafter == "cvlnm" and self.cvlnm.has_controller

    @property
    def unused_sections(self) -> set[str]:
        used = {self.drafter, self.deliberate and "deliberator", self.own_class and "options"}
        return {name.replace("-", "_") for name in {*DRAFTERS, "deliberator", "options"} - used}


class TrainingSettings(Section):
    """What XE and SCST have in common."""

    stage: ClassVar[str]
    epochs: NonNegativeInt
    learning_rate: PositiveFloat
    syntax_weight: NonNegativeFloat
    trade_off: NonNegativeFloat
    loss_weights: dict[str, PositiveFloat] = Field(default_factory=dict)
    """The weights of further terms of the loss, by the names of their files."""
    drafts: Literal["greedy", "sampled"] = "greedy"
    """What the deliberator learns to revise. Greedy drafts of training photos are too good."""
    batch_images: PositiveInt = 100
    """Photos in a step."""
    captions_per_image: PositiveInt = 5
    """References (XE) or samples (SCST) of each photo in a step."""
    micro_batches: PositiveInt = 1
    """Gradient accumulation: each step takes its photos in this many parts, to save memory."""
    part_rates: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """Other initial rates for parts of the model, as in `{deliberator: 1e-4}`. 0 freezes a part."""
    weight_decay: NonNegativeFloat = 0.0
    """If above 0, the optimiser is AdamW. Biases and norms do not decay."""
    warm_up: NonNegativeInt = 0
    """Steps over which the rate rises linearly."""
    schedule: Literal["steps", "cosine", "inverse-root"] = "steps"
    """How the rate then falls: by `decay`, to 0 at the end, or as one over the step's root."""
    decay: Share = 0.8
    """A factor on the rate."""
    decay_every: PositiveInt = 5
    """Epochs between applications of `decay`."""
    patience: PositiveInt | None = None
    """If given, `decay` applies only after this many epochs without a better validation CIDEr."""
    gradient_clip: PositiveFloat = 0.1
    """The limit of each gradient value."""
    clip_norm: PositiveFloat | None = None
    """If given, the limit of the whole gradient's norm, in place of `gradient_clip`."""
    average_over: NonNegativeFloat = 0.0
    """Validate and keep a moving average of the weights, over about this many epochs."""
    average_share: float = Field(default=0.1, gt=0, le=1)
    """That average spans at most this share of the steps so far, so that the start fades."""
    stop_after: PositiveInt | None = None
    """If given, training stops after this many epochs without a better validation CIDEr."""
    keep: Literal["best", "last"] = "best"
    """The epoch that gives the model. Changing it trains nothing again."""

    @field_validator("part_rates", mode="before")
    @classmethod
    def _names_are_dotted(cls, given: object) -> object:
        """A sweep nests them. Null takes back a rate that a preset gave."""

        def flat(values: dict, prefix: str) -> Iterator[tuple[str, object]]:
            for name, value in values.items():
                is_nested, path = isinstance(value, dict), f"{prefix}{name}"
                yield from flat(value, f"{path}.") if is_nested else [(path, value)]

        if not isinstance(given, dict):
            return given
        return {name: rate for name, rate in dict(flat(given, "")).items() if rate is not None}

    @model_validator(mode="after")
    def _inverse_root_has_its_scale(self) -> Self:
        if self.schedule == "inverse-root" and not self.warm_up:
            raise ValueError("inverse-root halves the rate at 4 times warm_up. Set warm_up too")
        return self


class XeSettings(TrainingSettings):
    """Cross-entropy training."""

    stage = "xe"
    epochs: PositiveInt = 35
    """Passes over the training photos. Raising it continues a run whose schedule is no cosine."""
    learning_rate: PositiveFloat = 5e-4
    """Adam's initial rate."""
    syntax_weight: NonNegativeFloat = 1.0
    """Lambda, the weight of the syntax loss."""
    trade_off: NonNegativeFloat = 0.2
    """The weight of the deliberator's loss."""
    label_smoothing: Share = 0.0
    """The probability spread evenly over the vocabulary."""
    sampling_rise: Share = 0.0
    """Scheduled sampling: each rise in the share of input words that are the model's own."""
    sampling_every: PositiveInt = 5
    """Epochs between those rises."""
    sampling_limit: Share = 0.5
    """The share at which they stop."""


class ScstSettings(TrainingSettings):
    """Self-critical training, which starts from the best XE model."""

    stage = "scst"
    epochs: NonNegativeInt = 65
    """Passes over the training photos. With 0, the XE model is the final one."""
    learning_rate: PositiveFloat = 1.05e-4
    """Adam's initial rate."""
    syntax_weight: NonNegativeFloat = 0.5
    """Lambda, the weight of the syntax loss."""
    trade_off: NonNegativeFloat = 0.1
    """The weight of the deliberator's loss."""
    average_over: NonNegativeFloat = 0.0
    """The epochs that a moving average of the weights spans. Unless given, it is XE's value."""
    average_share: float = Field(default=1.0, gt=0, le=1)
    baseline: Literal["greedy", "mean"] = "greedy"
    """A sample's reward is compared with the greedy caption's, or with the other samples' mean."""
    reward: dict[str, float] = Field(default_factory=lambda: {"CIDEr": 1.0})
    """A metric of one caption, or several with their weights, as in `{CIDEr: 1, CLIPScore: 2}`."""

    @field_validator("reward", mode="before")
    @classmethod
    def _one_needs_no_weight(cls, given: object) -> object:
        return {given: 1.0} if isinstance(given, str) else given

    @field_validator("reward")
    @classmethod
    def _rewards_something(cls, weights: dict[str, float]) -> dict[str, float]:
        """A weight of 0 takes back a metric that a preset gave."""
        if not any(weights.values()):
            raise ValueError("the reward needs a metric whose weight is not 0")
        return {name: weight for name, weight in sorted(weights.items()) if weight}

    dropout: bool = True
    """Keep dropout on. Without it, the samples come from the model that is later decoded."""

    @model_validator(mode="after")
    def _has_other_samples(self) -> Self:
        if self.baseline == "mean" and self.captions_per_image < 2:
            raise ValueError("the mean baseline needs captions_per_image of 2 or more")
        return self


CONSTRAINTS = ("prefix", "min_length", "no_repeat")


class DecodingSettings(Section):
    """How both passes find their caption."""

    beam: PositiveInt = 5
    """Captions kept at each step."""
    length_penalty: NonNegativeFloat = 0.0
    """Finished captions are ranked by log-probability over length to this power."""
    consensus: NonNegativeInt = 0
    """If above 0, choose the caption with the best CIDEr-D against this many samples."""
    without_module: Literal["object", "attribute", "relation", "function"] | None = None
    """A module of CVLNM that is cut off, after training with it."""
    prefix: str = Field(default="", coerce_numbers_to_str=True)
    """Words with which every caption begins."""
    min_length: NonNegativeInt = 0
    """The fewest words in a caption, or pieces of words, as `corpus.max_words` counts."""
    no_repeat: NonNegativeInt = 0
    """If above 0, no run of this many words, or pieces, comes twice in a caption."""

    @property
    def constraints(self) -> dict[str, Any]:
        """Those that are in use."""
        return {name: value for name in CONSTRAINTS if (value := getattr(self, name))}

    def record(self) -> dict[str, Any]:
        """What `decoding.json` holds. Without constraints, the first release can read it."""
        return self.model_dump(exclude=set(CONSTRAINTS)) | self.constraints


class SampleSettings(Section):
    """Several captions of each photo, for `samples.json` and the metrics of diversity."""

    count: PositiveInt = 5
    """Captions of each photo. Unless given, it is `scoring.samples`."""
    method: Literal["random", "beam", "diverse"] = "random"
    """Draws from the model, the n best of a beam search, or diverse beam search."""
    temperature: float = Field(default=1.0, ge=0.01)
    """For `random`. Below 1, likely words become likelier."""
    top_k: PositiveInt | None = None
    """For `random`: if given, only this many of the likeliest words are drawn from."""
    top_p: float = Field(default=1.0, gt=0, le=1)
    """For `random`: only the fewest words that have this probability together are drawn from."""
    seed: NonNegativeInt = 0
    """For `random`. Each photo's draws depend only on this and on the photo."""
    diversity: PositiveFloat = 0.5
    """For `diverse`: a word's penalty for each earlier caption that has it in the same place."""

    @model_validator(mode="after")
    def _suit_the_method(self) -> Self:
        owners = dict.fromkeys(("temperature", "top_k", "top_p", "seed"), "random")
        for name, method in (owners | {"diversity": "diverse"}).items():
            if (
                method != self.method
                and getattr(self, name) != SampleSettings.model_fields[name].default
            ):
                raise ValueError(f"{name} is for the method {method}, not {self.method}. Remove it")
        return self
