"""Greedy decoding and both objectives, on padded captions."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import END, PAD, START, UNK
from transcription.equations import PlainCvlnm, PlainDeliberator


def drafter_of(model: Any, images: Any, image: Tensor, training: bool) -> PlainCvlnm:
    return PlainCvlnm(
        model, images.objects[image], images.attributes[image], images.mask[image], training
    )


def deliberator_of(model: Any, drafter: PlainCvlnm, draft: Tensor) -> PlainDeliberator:
    draft = torch.cat([torch.full_like(draft[:, :1], START), draft], 1)
    return PlainDeliberator(model, drafter, draft, draft != PAD)


def follow(decoder: Any, tokens: Tensor) -> tuple[Tensor, Any]:
    """Word and module logits, [captions, length, classes]."""
    inputs = [torch.full_like(tokens[:, 0], START), *tokens.T[:-1]]
    words, modules = zip(*map(decoder, inputs), strict=True)
    return torch.stack(words, 1), None if modules[0] is None else torch.stack(modules, 1)


def allowed(logits: Tensor, t: int) -> Tensor:
    banned = [PAD, START, UNK, END] if t == 0 else [PAD, START, UNK]
    return logits.index_fill(1, torch.tensor(banned), -math.inf)


@torch.no_grad()
def greedy(decoder: Any, length: int) -> Tensor:
    words = torch.full((len(decoder.h1),), START)
    tokens = []
    for t in range(length):
        ended = (words == END) | (words == PAD)
        words = allowed(decoder(words)[0], t).argmax(1).masked_fill(ended, PAD)
        tokens.append(words)
    return torch.stack(tokens, 1)


def greedy_passes(model: Any, images: Any) -> list[Tensor]:
    drafter = drafter_of(model, images, torch.arange(len(images.mask)), training=False)
    captions = [greedy(drafter, model.max_words)]
    if model.deliberator:
        captions.append(greedy(deliberator_of(model, drafter, captions[0]), model.max_words))
    return captions


def mean_loss(logits: Tensor, labels: Tensor, tokens: Tensor, smoothing: float = 0) -> Tensor:
    log_p = logits.log_softmax(2)
    right = log_p.gather(2, labels[..., None])[..., 0]
    return -((1 - smoothing) * right + smoothing * log_p.mean(2))[tokens != PAD].mean()


def xe_loss(model: Any, batch: Any, settings: Any) -> Tensor:
    drafter = drafter_of(model, batch.images, batch.image, training=True)
    words, modules = follow(drafter, batch.words)
    loss = mean_loss(words, batch.words, batch.words, settings.label_smoothing)
    loss = loss + settings.syntax_weight * mean_loss(modules, batch.modules, batch.words)
    if model.deliberator:
        draft = greedy_passes(model, batch.images)[0][batch.image]
        words, _ = follow(deliberator_of(model, drafter, draft), batch.words)
        revising = mean_loss(words, batch.words, batch.words, settings.label_smoothing)
        loss = loss + settings.trade_off * revising
    return loss


def scst_loss(
    model: Any,
    images: Any,
    samples: list[Tensor],
    reward: Callable[[Tensor, Tensor], Tensor],
    usual_modules: Tensor,
    settings: Any,
) -> Tensor:
    """`samples` has the sampled tokens of each pass, with each image's rows together."""
    n = settings.captions_per_image
    image = torch.arange(len(images.mask)).repeat_interleave(n)
    best = greedy_passes(model, images)

    def policy_loss(logits: Tensor, tokens: Tensor, greedy_tokens: Tensor) -> Tensor:
        rewards = reward(image, tokens)
        if settings.baseline == "greedy":
            baseline = reward(image, greedy_tokens[image])
        else:
            others = (image[:, None] == image) & ~torch.eye(len(image), dtype=torch.bool)
            baseline = others.to(rewards) @ rewards / (n - 1)
        steps = [allowed(logits[:, t], t) for t in range(tokens.shape[1])]
        log_p = F.log_softmax(torch.stack(steps, 1), 2).gather(2, tokens[..., None])[..., 0]
        return -((rewards - baseline)[:, None] * log_p)[tokens != PAD].mean()

    drafter = drafter_of(model, images, image, training=True)
    words, modules = follow(drafter, samples[0])
    loss = policy_loss(words, samples[0], best[0])
    loss = loss + settings.syntax_weight * mean_loss(modules, usual_modules[samples[0]], samples[0])
    if model.deliberator:
        words, _ = follow(deliberator_of(model, drafter, best[0][image]), samples[1])
        loss = loss + settings.trade_off * policy_loss(words, samples[1], best[1])
    return loss
