"""Minimum Bayes risk decoding: the caption with the best expected CIDEr-D.

The model's samples, and the captions of like training photos, stand for what people would write.
"""

from copy import copy
from typing import Any

import torch
from torch import Tensor

from cvlnm.data.vocabulary import END
from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.constraints import Constraints
from cvlnm.decoding.drawing import draw
from cvlnm.decoding.sampling import greedy
from cvlnm.evaluation.pairwise_cider import cider_between
from cvlnm.language.ngrams import NgramIdf
from cvlnm.models.caption_memory import CaptionMemory
from cvlnm.models.decoder import Decoder, Images
from cvlnm.models.rows import Rows
from cvlnm.settings.decoding import DecodingSettings, SampleSettings

PASSES = 2
PLAIN, COLD = SampleSettings(), SampleSettings(temperature=0.7)
"""Plain samples make good references, but before SCST few of them are good captions."""


class Consensus:
    """A search for the passes over one batch, in their order.

    A later pass keeps the earlier one's samples as references and its caption as a candidate, so
    it replaces a draft only with a caption that the two passes together prefer. Constraints
    hold for the candidates only, since the references stand for what people would write.
    """

    def __init__(
        self,
        settings: DecodingSettings,
        idf: NgramIdf,
        max_words: int,
        constraints: Constraints | None = None,
        memory: CaptionMemory | None = None,
    ) -> None:
        self._settings, self._idf, self._constraints = settings, idf, constraints
        self._memory, self.draws_references = memory, settings.memory < 1
        # Every image gets the same draws, so that they depend on neither its batch nor the run.
        generator, count = torch.Generator().manual_seed(0), settings.consensus
        draws = [
            torch.rand(samples, max_words, generator=generator).to(idf.keys.device)
            for samples in (count, (count + 1) // 2) * PASSES
        ]
        self._of_references, self._of_candidates = draws[::2], draws[1::2]
        self._references: list[Tensor] = []
        self._chosen: list[Tensor] = []
        self._recalled: list[tuple[Tensor, Tensor]] = []
        self._sampling = COLD

    def for_new_batch(self, images: Images, follows_scst: bool) -> "Consensus":
        """Return the same search, without the references and choices of the last batch."""
        fresh = copy(self)
        fresh._references, fresh._chosen = [], []
        fresh._recalled = list(self._memory.recall(images)) if self._memory else []
        fresh._sampling = PLAIN if follows_scst else COLD
        return fresh

    def take_references(self, decoder: Decoder, context: Any, rows: Rows, max_words: int) -> Tensor:
        """A search for the XE model's passes, whose samples then stand in for the model's own.

        SCST makes a model's samples good candidates, but too much alike to be references.
        """
        self._draw_references(decoder, context, rows)
        return greedy(decoder, context, rows, max_words)

    def _draw_references(self, decoder: Decoder, context: Any, rows: Rows) -> None:
        draws = self._of_references[len(self._references)]
        self._references.append(torch.cat(draw(decoder, context, rows, draws, PLAIN), 1))

    def __call__(self, decoder: Decoder, context: Any, rows: Rows, max_words: int) -> Tensor:
        """One caption of each image, from one row each: [images, max_words], padded."""
        given, constraints = (decoder, context, rows), self._constraints
        if self.draws_references and len(self._references) == len(self._chosen):
            self._draw_references(*given)
        likeliest = beam_search(*given, max_words, self._settings, constraints)[:, None]
        others = draw(*given, self._of_candidates[len(self._chosen)], self._sampling, constraints)
        candidates = torch.cat([*self._chosen, likeliest, *others], 1)
        chosen = torch.stack([best_of(x, self._values(n, x)) for n, x in enumerate(candidates)])
        self._chosen.append(chosen[:, None])
        return chosen

    def _values(self, image: int, candidates: Tensor) -> Tensor:
        """Return the CIDEr-D that each of one image's candidates is expected to score."""
        values, share = [], self._settings.memory
        if self._references:
            samples = torch.cat([own[image] for own in self._references])
            values.append((1 - share) * cider_between(candidates, samples, self._idf).mean(1))
        if self._recalled:
            captions, weights = self._recalled[image]
            values.append(share * cider_between(candidates, captions, self._idf) @ weights)
        return torch.stack(values).sum(0)


def best_of(candidates: Tensor, values: Tensor) -> Tensor:
    """Return the best candidate. One that was cut off at the length limit wins only if all were."""
    ended = (candidates == END).any(1)
    return candidates[values.where(ended | ~ended.any(), -torch.inf).argmax(0, keepdim=True)][0]
