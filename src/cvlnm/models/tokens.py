"""Causal self-attention among the tokens of captions, with its cache of keys and values.

All keys and values of an image's captions lie in one list, which only ever grows. A mask says
which of them are a token's own past. So a beam inherits its parent's past by taking that mask, and
an image's prefix is stored once for all its captions.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.models.rows import Rows

GROWTH = 3
"""A full cache moves to one this many times as large."""


class KeyValueCache:
    """Each layer's keys and values: [images, heads, slots, head width], with room to spare."""

    def __init__(self) -> None:
        self.slots = 0
        self._layers: dict[Hashable, list[Tensor]] = {}

    def __getitem__(self, _: Any) -> Self:
        """Return the whole cache for any selection of rows, since it belongs to the images."""
        return self

    def branch(self) -> "KeyValueCache":
        """Return a cache that begins with these entries, and adds its own without changing them."""
        other = KeyValueCache()
        other.slots = self.slots
        other._layers = {layer: self._filled(layer) for layer in self._layers}
        return other

    def add(self, layer: Hashable, *new: Tensor) -> list[Tensor]:
        """Write the layer's last slots, and return all its keys and values."""
        if layer in self._layers:
            self._layers[layer] = list(map(self._extended, self._layers[layer], new))
        else:
            self._layers[layer] = list(new)
        return self._filled(layer)

    def _filled(self, layer: Hashable) -> list[Tensor]:
        return [
            x if x.shape[2] == self.slots else x[:, :, : self.slots] for x in self._layers[layer]
        ]

    def _extended(self, store: Tensor, new: Tensor) -> Tensor:
        start = self.slots - new.shape[2]
        if torch.is_grad_enabled():  # Autograd needs what earlier steps read to stay as it was.
            return torch.cat([store[:, :, :start], new], 2)
        if store.shape[2] < self.slots:
            earlier = store[:, :, :start]
            store = new.new_empty(*new.shape[:2], GROWTH * self.slots, new.shape[3])
            store[:, :, :start] = earlier
        store[:, :, start : self.slots] = new
        return store


@dataclass(frozen=True)
class Tokens:
    """The tokens of one call: all tokens of some captions, or the next token of each."""

    rows: Rows
    """The tokens' rows, one for each, with which they attend to their images."""
    position: Tensor
    """Each token's position in its caption: [tokens]. The start token has 0."""
    _visible: Tensor
    """The attention mask [images or 1, seats, slots]. The last slots belong to these tokens."""
    _cache: KeyValueCache

    @classmethod
    def of_captions(
        cls, rows: Rows, caption: Tensor, position: Tensor, length: int, cache: KeyValueCache
    ) -> Self:
        """Describe the tokens of whole captions. A caption's seat becomes one for each position."""
        seats = rows.seats * length
        seat = torch.arange(seats, device=position.device)
        earlier = (seat[:, None] // length == seat // length) & (seat[:, None] >= seat)
        visible = F.pad(earlier, (cache.slots, 0), value=True)
        cache.slots += seats
        own = Rows(rows.images, seats, rows.places[caption] * length + position, rows.fixed)
        return cls(own, position, visible[None], cache)

    @classmethod
    def next_of(
        cls, rows: Rows, position: Tensor, past: Tensor, cache: KeyValueCache
    ) -> tuple[Self, Tensor]:
        """Describe each caption's next token, and return `past` [rows, slots] with it added."""
        own = rows.places[:, None] % rows.seats == torch.arange(rows.seats, device=past.device)
        past = torch.cat([F.pad(past, (0, cache.slots - past.shape[1])), own], 1)
        cache.slots += rows.seats
        return cls(rows, position, rows.group(past, True), cache), past

    def attend(
        self,
        layer: Hashable,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        scale: float | None = None,
    ) -> Tensor:
        """Let each token attend to itself and to the tokens before it in its caption.

        The tensors are [tokens, heads, head width], and the result is [tokens, heads x head
        width]. Keys and values may have fewer heads than queries. They are cached under `layer`,
        for which the calling module will do. `scale` defaults to one over the head width's root.
        """
        q, k, v = (
            self.rows.group(x.flatten(1)).unflatten(2, x.shape[1:]).transpose(1, 2)
            for x in (queries, keys, values)
        )
        k, v = self._cache.add(layer, k, v)
        heads = F.scaled_dot_product_attention(
            q, k, v, self._visible[:, None], scale=scale, enable_gqa=k.shape[1] != q.shape[1]
        )
        return self.rows.ungroup(heads.transpose(1, 2).flatten(2))
