"""A forced beginning, a minimum length and blocked repeats, for any search."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from cvlnm.data.prefix import encode_prefix, word_continuations
from cvlnm.data.vocabulary import END, PAD
from cvlnm.decoding.ensemble import AnyModel
from cvlnm.errors import CvlnmError
from cvlnm.settings.decoding import DecodingSettings


@dataclass(frozen=True)
class Constraints:
    prefix: list[int]
    not_after_prefix: Tensor
    min_length: int
    no_repeat: int

    @classmethod
    def of(cls, model: AnyModel, settings: DecodingSettings) -> Self | None:
        if not settings.constraints:
            return None
        vocabulary, longest = model.vocabulary, model.max_words
        if settings.no_repeat:  # Each word may block another, and one must always be left.
            longest = min(longest, len(vocabulary.words))
        if settings.min_length > longest:
            raise CvlnmError(
                f"min_length is {settings.min_length}, but this model writes at most {longest} "
                "tokens. Lower it."
            )
        prefix = encode_prefix(settings.prefix, vocabulary, model.max_words)
        device = next(model.parameters()).device
        joining = torch.tensor(word_continuations(vocabulary, *prefix), device=device).long()
        return cls(prefix, joining, settings.min_length, settings.no_repeat)

    def apply_(self, scores: Tensor, written: Tensor) -> None:
        """Rule out words in `scores` [rows, words], given the tokens `written` [rows, so far]."""
        position, size = written.shape[1], self.no_repeat
        if position < len(self.prefix):  # Which may repeat itself.
            scores[:, : self.prefix[position]] = -torch.inf
            scores[:, self.prefix[position] + 1 :] = -torch.inf
            return
        if position == len(self.prefix):
            scores.index_fill_(1, self.not_after_prefix, -torch.inf)
        if position < self.min_length:
            scores[:, END : END + 1] = -torch.inf
        if 0 < size <= position:
            runs = written.unfold(1, size, 1)
            begun_again = (runs[..., :-1] == written[:, None, position - size + 1 :]).all(2)
            scores.scatter_(1, runs[..., -1].where(begun_again, PAD), -torch.inf)
