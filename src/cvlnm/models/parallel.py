"""The interface of a drafter that can take whole captions in one call, as a Transformer does."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from cvlnm.models.decoder import Drafter, State, Trace
from cvlnm.models.rows import Rows
from cvlnm.models.tokens import KeyValueCache, Tokens


@dataclass
class CachedState(State):
    position: Tensor
    past: Tensor
    """The mask [rows, slots] of the entries in its image's cache that each caption may read."""
    cache: KeyValueCache


class ParallelDrafter(Drafter):
    """A drafter whose words meet only in causal self-attention, as in a Transformer.

    Define `transform` in place of `start` and `step`. Training then takes all tokens of a batch in
    one call, and decoding takes one token of each caption at a time, with a key-value cache.
    """

    @abstractmethod
    def transform(self, context: Any, embedded: Tensor, tokens: Tokens) -> Tensor:
        """Return the hidden vectors [tokens, width], given what `embed` made of each token.

        Every layer but `tokens.attend` must treat each token on its own. Apply dropout only
        through `nn.Dropout` layers, and to tensors with one row a token, since self-critical
        training repeats their draws.
        """

    def opening(self, context: Any) -> KeyValueCache:
        """Return a new cache of all that an image's captions attend to before their start token."""
        return KeyValueCache()

    def follow(
        self, context: Any, rows: Rows, words: Tensor, caption: Tensor, position: Tensor
    ) -> Tensor:
        """Return the hidden vectors after `words[caption, position]`. `words` is [rows, length]."""
        tokens = Tokens.of_captions(rows, caption, position, words.shape[1], self.opening(context))
        return self.transform(context, self.embed(words[caption, position]), tokens)

    def start(self, context: Any, rows: Rows) -> CachedState:
        cache = self.opening(context)
        past = rows.places.new_ones(len(rows), cache.slots, dtype=torch.bool)
        return CachedState(rows, torch.zeros_like(rows.places), past, cache)

    def step(
        self, context: Any, state: CachedState, embedded: Tensor
    ) -> tuple[CachedState, Tensor, Trace]:
        tokens, past = Tokens.next_of(state.rows, state.position, state.past, state.cache)
        hidden = self.transform(context, embedded, tokens)
        return CachedState(state.rows, state.position + 1, past, state.cache), hidden, {}
