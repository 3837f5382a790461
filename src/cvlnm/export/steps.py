"""The captioner of one photo, with one step of each search, in a form that torch can trace.

Tracing every step would take minutes, and the file could not stop at a caption's end.
"""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.data.vocabulary import END, PAD, START
from cvlnm.decoding.beam import extend
from cvlnm.decoding.ensemble import AnyModel
from cvlnm.decoding.passes import second_pass
from cvlnm.decoding.sampling import forbid_
from cvlnm.models.decoder import Decoder, Images, State
from cvlnm.models.memory import Memory, Reason
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.vision.grid import GridExtractor


class Beams(NamedTuple):
    """What a search carries from step to step, beside the decoder's state."""

    best_tokens: Tensor
    """[max_words]. It comes first, as the loop's result."""
    best_score: Tensor
    position: Tensor
    words: Tensor
    tokens: Tensor
    totals: Tensor


class Step(NamedTuple):
    """Both lists have the fields of `Beams`, and then the state's tensors."""

    going_on: Tensor
    after: list[Tensor]
    at_start: list[Tensor]


class Steps(nn.Module):
    def __init__(self, model: AnyModel, extractor: GridExtractor, decoding: DecodingSettings):
        super().__init__()
        self.model, self.backbone = model, extractor.backbone
        self._extractor, self._decoding = extractor, decoding
        for reason in (part for part in model.modules() if isinstance(part, Reason)):
            _store_memory(reason)

    def forward(
        self, pixels: Tensor, draft: Tensor, carried: list[list[Tensor]]
    ) -> tuple[Tensor, list[Step]]:
        """`draft` stands for the first search's result. `carried` has one list a pass.

        A search whose list is empty is at its start.
        """
        if self._extractor.preparation.channels == "bgr":
            pixels = pixels.flip(2)
        output = self.backbone(self._extractor.normalised(pixels[None]))
        features = self._extractor.regions(output).float()
        images = Images(features, features, torch.ones(features.shape[:2], dtype=torch.bool), True)
        drafting = self.model.prepare_drafting(images)
        steps = [self._step(self.model.drafter, drafting, images, carried[0])]
        if self.model.deliberator:
            reviser, context = second_pass(self.model, images, drafting, draft[None])
            steps.append(self._step(reviser, context, images, carried[1]))
        return features[0], steps

    def _step(self, decoder: Decoder, context: Any, images: Images, carried: list[Tensor]) -> Step:
        """A turn of `beam_search`'s loop, with the position as a tensor."""
        max_words, beam, penalty = (
            self.model.max_words,
            self._decoding.beam,
            self._decoding.length_penalty,
        )
        rows = images.rows(beam)
        state = decoder.start(context, rows)
        at_start = [*_first_beams(beam, max_words), *_tensors_of(state)]
        given = iter(carried or at_start)
        old = Beams(*(next(given) for _ in Beams._fields))
        state, hidden, _ = decoder.step(context, _filled(state, given), decoder.embed(old.words))

        scores = decoder.readout(hidden).log_softmax(1)
        first, later = (forbid_(torch.zeros_like(scores), position) for position in (0, 1))
        scores = scores + first.where(old.position == 0, later)
        totals, parents, words = (x[0] for x in extend(rows, old.totals, scores, beam))
        tokens = words[:, None].where(torch.arange(max_words) == old.position, old.tokens[parents])

        length = old.position + 1
        ended = (words == END) | (length == max_words)
        score, winner = (totals / length.double() ** penalty).where(ended, -torch.inf).topk(1)
        best_tokens = tokens[winner][0].where(score > old.best_score, old.best_tokens)
        best_score, totals = score.maximum(old.best_score), totals.where(~ended, -torch.inf)
        going_on = totals.max() / torch.tensor(max_words).double() ** penalty > best_score[0]
        new = Beams(best_tokens, best_score, length, words, tokens, totals)
        return Step(going_on, [*new, *(x[parents] for x in _tensors_of(state))], at_start)


def _first_beams(beam: int, max_words: int) -> Beams:
    """All but one are out of the race, or the first step would give each word `beam` times."""
    return Beams(
        best_tokens=torch.full((max_words,), PAD),
        best_score=torch.tensor([-torch.inf]).double(),
        position=torch.tensor(0),
        words=torch.full((beam,), START),
        tokens=torch.full((beam, max_words), PAD),
        totals=torch.tensor([0.0] + [-torch.inf] * (beam - 1)).double(),
    )


def _tensors_of(part: Any) -> Iterator[Tensor]:
    """Yield the tensors of a state, or of an ensemble's states. Empty ones never change."""
    if isinstance(part, State):
        part = [getattr(part, field.name) for field in fields(part)]
    if isinstance(part, list):
        for each in part:
            yield from _tensors_of(each)
    elif isinstance(part, Tensor) and part.numel():
        yield part


def _filled(part: Any, tensors: Iterator[Tensor]) -> Any:
    """The state with these in place of its `_tensors_of`."""
    if isinstance(part, State):
        own = {field.name: _filled(getattr(part, field.name), tensors) for field in fields(part)}
        return replace(part, **own)
    if isinstance(part, list):
        return [_filled(each, tensors) for each in part]
    return next(tensors) if isinstance(part, Tensor) and part.numel() else part


@torch.no_grad()
def _store_memory(reason: Any) -> None:
    """M depends on no photo, so the file holds it in place of the layers that make it."""
    m = reason.prepare().match(torch.eye(reason.query.out_features)).T.contiguous()
    products: list[Any] = [partial(F.linear, weight=m), partial(torch.matmul, other=m)]
    reason.prepare = partial(Memory, *products)
