"""Settings of the captioner's training: XE and SCST."""

import math
from typing import ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from cvlnm.settings.dotted import leaves
from cvlnm.settings.section import Section, Share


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
    min_epoch_photos: PositiveInt = 1
    """An epoch repeats fewer training photos until it has taken at least this many."""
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

    def repeats(self, photos: int) -> int:
        """Return how often an epoch takes each of so many training photos."""
        return math.ceil(self.min_epoch_photos / photos)

    def epoch_steps(self, photos: int) -> int:
        return math.ceil(photos * self.repeats(photos) / self.batch_images)

    @field_validator("part_rates", mode="before")
    @classmethod
    def _names_are_dotted(cls, given: object) -> object:
        """A sweep nests them. Null takes back a rate that a preset gave."""
        if not isinstance(given, dict):
            return given
        return {name: rate for name, rate in dict(leaves(given)).items() if rate is not None}

    @model_validator(mode="after")
    def _inverse_root_has_its_scale(self) -> Self:
        if self.schedule == "inverse-root" and not self.warm_up:
            raise ValueError("inverse-root halves the rate at 4 times warm_up. Set warm_up too")
        return self


class XeSettings(TrainingSettings):
    """Cross-entropy training."""

    stage = "xe"
    epochs: NonNegativeInt = 35
    """Passes over the training photos. With 0, a pretrained captioner stays untuned."""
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
    deliberator_epochs: PositiveInt | None = None
    """If given, the drafter trains alone, and then the deliberator for so many epochs on it."""

    def of_drafter(self) -> Self:
        """What the drafter trains with, when it goes first."""
        rates = {k: x for k, x in self.part_rates.items() if not k.startswith("deliberator")}
        return self.model_copy(update={"part_rates": rates})

    def of_deliberator(self) -> Self:
        """What the deliberator then trains with. Its loss is the only one."""
        rates = {k: x for k, x in self.part_rates.items() if k.startswith("deliberator")}
        own = {"epochs": self.deliberator_epochs, "trade_off": 1.0, "part_rates": rates}
        return self.model_copy(update=own)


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
    """The weight of the deliberator's loss. With 0, a step leaves out the second pass."""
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
    keep_xe_model: bool = False
    """Store the XE model too, for consensus to draw its references from. Nothing trains again."""

    @property
    def revises(self) -> bool:
        """The second pass is most of a step's work, so it runs only if some term may use it."""
        return bool(self.trade_off or self.loss_weights)

    @model_validator(mode="after")
    def _has_other_samples(self) -> Self:
        if self.baseline == "mean" and self.captions_per_image < 2:
            raise ValueError("the mean baseline needs captions_per_image of 2 or more")
        return self
