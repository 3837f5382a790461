"""Several captions of each photo, with their log-probabilities."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.decoding.beam import beam_search, diverse_beam_search, n_best
from cvlnm.decoding.constraints import Constraints
from cvlnm.decoding.drawing import SAMPLES_AT_ONCE, draw
from cvlnm.decoding.ensemble import AnyModel
from cvlnm.decoding.passes import cut_off_module, evaluating, second_pass
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.models.decoder import Decoder, Images
from cvlnm.models.rows import Rows
from cvlnm.settings.decoding import DecodingSettings, SampleSettings

PASSES = 2


class Samples(NamedTuple):
    """Several captions of each image. A single-pass model's final captions are its drafts."""

    draft: Tensor
    """The drafts' tokens: [images, count, max_words]."""
    final: Tensor
    log_probability: Tensor
    """The log-probability of each final caption given its draft: [images, count]."""


class Sampler:
    """Writes several captions of each photo.

    Each random caption revises a draft of its own. A search revises the one best draft.
    """

    def __init__(
        self, model: AnyModel, decoding: DecodingSettings, settings: SampleSettings
    ) -> None:
        cut_off_module(model, decoding)
        self._model, self._decoding, self._settings = model, decoding, settings
        self._constraints = Constraints.of(model, decoding)

    def draws(self, photos: Sequence[int]) -> Tensor:
        """Return random numbers, seeded by each photo's number. A greater count only adds to them.

        If all photos had the same, a score over all of them would rest on `count` lucky draws.
        """
        seed, shape = self._settings.seed, (self._settings.count, PASSES, self._model.max_words)
        draws = [np.random.default_rng([seed, x]).random(shape, np.float32) for x in photos]
        return torch.from_numpy(np.stack(draws)).to(next(self._model.parameters()).device)

    def __call__(self, images: Images, draws: Tensor) -> Samples:
        with evaluating(self._model):
            drafting = self._model.prepare_drafting(images)
            if self._settings.method == "random":
                return self._at_random(images, drafting, draws)
            return self._by_search(images, drafting)

    def _at_random(self, images: Images, drafting: Any, draws: Tensor) -> Samples:
        model, rows, how = self._model, images.rows(), (self._settings, self._constraints)
        drafts = torch.cat(draw(model.drafter, drafting, rows, draws[:, :, 0], *how), 1)
        if not model.deliberator:
            return Samples(drafts, drafts, log_probability(model.drafter, drafting, rows, drafts))
        finals, totals = [], []
        for draft, own in zip(drafts.unbind(1), draws[:, :, 1].split(1, 1), strict=True):
            reviser, context = second_pass(model, images, drafting, draft)
            finals += draw(reviser, context, rows, own, *how)
            totals.append(log_probability(reviser, context, rows, finals[-1]))
        return Samples(drafts, torch.cat(finals, 1), torch.cat(totals, 1))

    def _by_search(self, images: Images, drafting: Any) -> Samples:
        model, rows, settings = self._model, images.rows(), self._settings
        how = rows, model.max_words, self._decoding, self._constraints
        decoder: Decoder = model.drafter
        context = drafting
        if model.deliberator:
            draft = beam_search(decoder, context, *how)
            decoder, context = second_pass(model, images, drafting, draft)
        if settings.method == "diverse":
            finals = diverse_beam_search(decoder, context, *how, settings.count, settings.diversity)
        else:
            finals, scores = n_best(decoder, context, *how, settings.count)
            finals = finals.where(scores[..., None] > -torch.inf, finals[:, :1])
        drafts = draft[:, None].expand_as(finals) if model.deliberator else finals
        return Samples(drafts, finals, log_probability(decoder, context, rows, finals))


def log_probability(decoder: Decoder, context: Any, rows: Rows, captions: Tensor) -> Tensor:
    """Return the log-probabilities [images, count] of captions [images, count, max_words]."""
    totals = []
    for some in captions.split(SAMPLES_AT_ONCE, 1):
        tokens = some.flatten(0, 1)
        steps = teacher_force(decoder, context, rows.with_seats(some.shape[1]), tokens)
        losses = F.cross_entropy(steps.logits, steps.aligned(tokens), reduction="none")
        grid = losses.new_zeros(tokens.shape).index_put_((steps.caption, steps.position), -losses)
        totals.append(grid.sum(1).view(some.shape[:2]))
    return torch.cat(totals, 1)
