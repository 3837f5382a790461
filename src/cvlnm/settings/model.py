"""Settings of the captioner's architecture."""

import re
from typing import Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from cvlnm.settings.section import Dropout, Section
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
    fusion: Literal["soft", "hard", "ones", "scaled"] = "soft"
    """The modules' weights: Col/S, Col/H, Col/1 with no controller, or Col/S with a mean of one."""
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
    photo_width: NonNegativeInt = 0
    """The first LSTM also reads the first and the mean region's features, through so many units."""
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
    """The width of the regions, the embeddings and the LSTM."""
    attention_width: PositiveInt = 512
    """The width of the additive attention."""
    dropout: Dropout = 0.5
    """The rate of every dropout."""


class UpDownSettings(Section):
    """Up-Down as the drafter."""

    width: PositiveInt = 1000
    """The width of the embeddings and both LSTMs."""
    region_width: PositiveInt = 1024
    """The width of the projected regions and their mean."""
    attention_width: PositiveInt = 512
    """The width of the additive attention."""
    dropout: Dropout = 0.5
    """The rate of every dropout."""


class MultiHeadSettings(Section):
    """What AoANet and the deliberator have in common."""

    width: PositiveInt = 1024
    """The width of every layer."""
    heads: PositiveInt = 8
    """The heads of every attention. Their number must divide `width`."""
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
    """Write the final caption by the mean of both passes' word probabilities. Each trains alone."""
    recalls: bool = False
    """Also read the words of like training photos' captions, which the model then holds."""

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
    feature_deviation: PositiveFloat | None = None
    """If given, each feature gets a mean of 0 and this deviation over the training photos."""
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
    def is_captioner(self) -> bool:
        """Whether the drafter could describe a photo before any training here."""
        return self.is_pretrained and self.language_model.join == "chat"

    @property
    def has_memory(self) -> bool:
        return self.drafter == "cvlnm" and self.cvlnm.memory

    @property
    def recalls(self) -> bool:
        """Whether the second pass reads the memory of captions."""
        return self.deliberate and self.deliberator.recalls

    @property
    def has_controller(self) -> bool:
        return self.drafter == "cvlnm" and self.cvlnm.has_controller

    @property
    def unused_sections(self) -> set[str]:
        used = {self.drafter, self.deliberate and "deliberator", self.own_class and "options"}
        return {name.replace("-", "_") for name in {*DRAFTERS, "deliberator", "options"} - used}
