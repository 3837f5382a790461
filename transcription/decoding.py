"""Builds the plain decoders, and runs them on padded captions."""

import math
from typing import Any

import torch
from torch import Tensor

from cvlnm.data.vocabulary import END, PAD, START, UNK
from transcription.cma_dm import PlainAoaNet, PlainAtt2in, PlainDeliberator, PlainUpDown
from transcription.cvlnm import PlainCvlnm
from transcription.transformer import PlainTransformer

DRAFTERS = {
    "cvlnm": PlainCvlnm,
    "att2in": PlainAtt2in,
    "updown": PlainUpDown,
    "aoanet": PlainAoaNet,
    "transformer": PlainTransformer,
}


def drafter_of(model: Any, images: Any, copies: int, training: bool) -> Any:
    parts = images.objects, images.attributes, images.mask
    repeated = (x.repeat_interleave(copies, 0) for x in parts)
    return DRAFTERS[model.settings.drafter](model, *repeated, training)


def deliberator_of(model: Any, drafter: Any, draft: Tensor) -> Any:
    draft = torch.cat([torch.full_like(draft[:, :1], START), draft], 1)
    draft = draft.repeat_interleave(len(drafter.h) // len(draft), 0)
    return PlainDeliberator(model, drafter, draft, draft != PAD)


class PlainMean:
    """Joins several decoders by the mean of their word probabilities."""

    def __init__(self, members: list[Any]) -> None:
        self.members, self.h = members, members[0].h

    def __call__(self, words: Tensor) -> tuple[Tensor, None]:
        return torch.stack([m(words)[0].softmax(1) for m in self.members]).mean(0).log(), None

    def reorder(self, parents: Tensor) -> None:
        for member in self.members:
            member.reorder(parents)


def stacked(steps: list[Any]) -> Any:
    return None if steps[0] is None else torch.stack(steps, 1)


def follow(decoder: Any, tokens: Tensor, sampled: Tensor | None = None) -> tuple[Tensor, Any]:
    """Teacher-force `tokens`, and return the word and module logits [captions, length, classes]."""
    start = torch.full_like(tokens[:, :1], START)
    if isinstance(decoder, PlainTransformer) and sampled is None:
        return decoder.all_logits(torch.cat([start, tokens[:, :-1]], 1)), None
    steps = [decoder(start[:, 0])]
    for t, words in enumerate(tokens.T[:-1]):
        if sampled is not None:
            own = at_random(allowed(steps[-1][0].detach(), t).log_softmax(1))
            words = torch.where(sampled[:, t + 1], own, words)
        steps.append(decoder(words))
    logits, modules = zip(*steps, strict=True)
    return stacked(logits), stacked(modules)


def allowed(logits: Tensor, t: int) -> Tensor:
    banned = [PAD, START, UNK, END] if t == 0 else [PAD, START, UNK]
    return logits.index_fill(1, torch.tensor(banned, device=logits.device), -math.inf)


def most_likely(log_p: Tensor) -> Tensor:
    return log_p.argmax(1)


def at_random(log_p: Tensor) -> Tensor:
    return torch.multinomial(log_p.exp(), 1)[:, 0]


def generate(decoder: Any, length: int, choose: Any) -> tuple[Tensor, Tensor, Any]:
    """Decode until all captions end, and return tokens, log-probabilities and module logits."""
    words, steps = torch.full((len(decoder.h),), START, device=decoder.h.device), []
    for t in range(length):
        ended = (words == END) | (words == PAD)
        if ended.all():
            break
        logits, modules = decoder(words)
        log_p = allowed(logits, t).log_softmax(1)
        words = choose(log_p.detach()).masked_fill(ended, PAD)
        steps.append((words, log_p.gather(1, words[:, None])[:, 0].masked_fill(ended, 0), modules))
    return tuple(map(stacked, zip(*steps, strict=True)))


def greedy(decoder: Any, length: int, _: int) -> Tensor:
    return generate(decoder, length, most_likely)[0]


def beam_search(decoder: Any, length: int, beam: int) -> Tensor:
    """Return each image's best caption, after running all beams for all steps."""
    images, device = len(decoder.h) // beam, decoder.h.device
    totals = decoder.h.new_tensor([0] + [-math.inf] * (beam - 1)).repeat(images)
    tokens = torch.full((images * beam, length + 1), PAD, device=device)
    tokens[:, 0] = START
    finished = []
    for t in range(length):
        log_p = allowed(decoder(tokens[:, t])[0].log_softmax(1), t)
        totals, picks = (totals[:, None] + log_p).view(images, -1).topk(beam)
        first = torch.arange(images, device=device)[:, None] * beam
        parents, words = (first + picks // log_p.shape[1]).flatten(), picks % log_p.shape[1]
        decoder.reorder(parents)
        tokens = tokens[parents]
        tokens[:, t + 1] = words.flatten()
        ended = (words == END) | (t == length - 1)
        finished.append((totals.masked_fill(~ended, -math.inf), tokens.view(images, beam, -1)))
        totals = totals.masked_fill(ended, -math.inf).flatten()
    scores, captions = (torch.cat(parts, 1) for parts in zip(*finished, strict=True))
    return captions[torch.arange(images), scores.argmax(1), 1:]


@torch.no_grad()
def describe(
    model: Any,
    images: Any,
    search: Any = greedy,
    copies: int = 1,
    revise: bool = True,
    alone: bool = False,
) -> list[Tensor]:
    """Return the captions of each pass. With `alone`, the drafter has no part in the second."""
    drafter = drafter_of(model, images, copies, training=False)
    captions = [search(drafter, model.max_words, copies)]
    if revise and model.deliberator:
        reviser = deliberator_of(model, drafter, captions[0])
        if model.settings.deliberator.with_drafter and not alone:
            reviser = PlainMean([drafter_of(model, images, copies, training=False), reviser])
        captions.append(search(reviser, model.max_words, copies))
    return captions
