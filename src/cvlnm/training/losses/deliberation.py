"""The deliberator's language loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import PAD
from cvlnm.decoding.teacher_forcing import Predictions
from cvlnm.evaluation.tensor_cider import against_each
from cvlnm.language.ngrams import NgramIdf
from cvlnm.models.batches import Batch
from cvlnm.settings.training import XeSettings
from cvlnm.training.loss_term import LossTerm, language_loss

LEAST_AGREEMENT = 0.01
"""So that references which share no word with each other count alike."""


def of_references(
    revised: Predictions, batch: Batch, settings: XeSettings, idf: NgramIdf | None
) -> Tensor:
    if not settings.agreement:
        return language_loss(revised, batch, settings)
    assert idf, "every model that trains has its n-grams' frequencies"
    references = batch.words.unflatten(0, (len(batch.photos), -1))
    weights = agreement_weights(references, idf, settings.agreement).flatten()
    targets, smoothing = revised.aligned(batch.words), settings.label_smoothing
    losses = F.cross_entropy(revised.logits, targets, reduction="none", label_smoothing=smoothing)
    return (losses * weights.to(losses)[revised.caption]).sum() / revised.present.sum()


def agreement_weights(references: Tensor, idf: NgramIdf, power: float) -> Tensor:
    """[photos, seats], from padded tokens. Each photo's references have a mean weight of 1."""
    present, seats = (references != PAD).any(2), references.shape[1]
    others = ~torch.eye(seats, dtype=torch.bool, device=references.device)
    agreement = (against_each(references, references, idf) * others).sum(2) + LEAST_AGREEMENT
    shares = (power * agreement.log()).where(present, -torch.inf).softmax(1)
    return shares * present.sum(1, keepdim=True)


LOSS = LossTerm(
    xe=lambda passes: (
        passes.deliberation
        and of_references(
            passes.deliberation, passes.batch, passes.objective.settings, passes.model.idf
        )
    ),
    scst=lambda passes: passes.deliberation and passes.deliberation.log_probabilities,
    weight=lambda settings: settings.trade_off,
)
