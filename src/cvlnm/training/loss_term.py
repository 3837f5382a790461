"""What a term of the loss declares, and what it is computed from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from cvlnm.decoding.sampling import Rollout
from cvlnm.decoding.teacher_forcing import Predictions
from cvlnm.models.batches import Batch
from cvlnm.models.caption_model import CaptionModel
from cvlnm.settings.training import TrainingSettings, XeSettings


@dataclass(frozen=True)
class Passes[T]:
    """One step's forward pass: along the references in XE, and along samples in SCST."""

    objective: Any
    model: CaptionModel
    batch: Batch
    context: Any
    """The drafter's."""
    draft: T
    deliberation: T | None


@dataclass(frozen=True)
class LossTerm:
    """`xe` and `scst` give a mean over tokens, or None where the term does not apply.

    In SCST, the two terms named after a pass give each sample's log-probability instead.
    """

    xe: Callable[[Passes[Predictions]], Tensor | None] = lambda _: None
    scst: Callable[[Passes[Rollout]], Tensor | None] = lambda _: None
    weight: Callable[[TrainingSettings], float] | None = None
    """Without one, the setting `loss_weights` turns the term on, by its name."""


def language_loss(predicted: Predictions, batch: Batch, settings: XeSettings) -> Tensor:
    targets = predicted.aligned(batch.words)
    return F.cross_entropy(predicted.logits, targets, label_smoothing=settings.label_smoothing)
