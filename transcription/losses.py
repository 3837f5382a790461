"""Both objectives, on padded captions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import PAD
from transcription import decoding


def mean_loss(logits: Tensor, labels: Tensor, tokens: Tensor, smoothing: float = 0) -> Tensor:
    losses = F.cross_entropy(
        logits.flatten(0, 1), labels.flatten(), reduction="none", label_smoothing=smoothing
    )
    return losses[tokens.flatten() != PAD].mean()


def xe_loss(model: Any, batch: Any, settings: Any) -> Tensor:
    length = int((batch.words != PAD).sum(1).max())
    targets, labels = batch.words[:, :length], batch.modules[:, :length]
    drafter = decoding.drafter_of(model, batch.images, len(targets) // len(batch.photos), True)
    words, modules = decoding.follow(drafter, targets, batch.sampled)
    loss = mean_loss(words, targets, targets, settings.label_smoothing)
    if modules is not None:
        loss = loss + settings.syntax_weight * mean_loss(modules, labels, targets)
    if model.deliberator:
        (draft,) = decoding.describe(model, batch.images, revise=False)
        deliberator = decoding.deliberator_of(model, drafter, draft)
        words, _ = decoding.follow(deliberator, targets, batch.sampled)
        loss = loss + settings.trade_off * mean_loss(
            words, targets, targets, settings.label_smoothing
        )
    return loss


def scst_loss(
    model: Any,
    images: Any,
    reward: Callable[[Tensor, Tensor], Tensor],
    usual_modules: Tensor,
    settings: Any,
    choices: tuple[Any, ...] = (decoding.at_random, decoding.at_random),
) -> Tensor:
    """Return the self-critical loss. `choices` pick the sampled words of each pass."""
    n, each_image = settings.captions_per_image, torch.arange(len(images.mask))
    image = each_image.repeat_interleave(n)
    best = decoding.describe(model, images, alone=True)

    def policy_loss(tokens: Tensor, log_p: Tensor, greedy_tokens: Tensor) -> Tensor:
        rewards = reward(image, tokens)
        if settings.baseline == "greedy":
            baseline = reward(each_image, greedy_tokens)[image]
        else:
            others = (image[:, None] == image) & ~torch.eye(len(image), dtype=torch.bool)
            baseline = others.to(rewards) @ rewards / (n - 1)
        return -((rewards - baseline).to(log_p)[:, None] * log_p)[tokens != PAD].mean()

    drafter = decoding.drafter_of(model, images, n, training=True)
    tokens, log_p, modules = decoding.generate(drafter, model.max_words, choices[0])
    loss = policy_loss(tokens, log_p, best[0])
    if modules is not None:
        loss = loss + settings.syntax_weight * mean_loss(modules, usual_modules[tokens], tokens)
    if model.deliberator:
        reviser = decoding.deliberator_of(model, drafter, best[0])
        tokens, log_p, _ = decoding.generate(reviser, model.max_words, choices[1])
        loss = loss + settings.trade_off * policy_loss(tokens, log_p, best[1])
    return loss
