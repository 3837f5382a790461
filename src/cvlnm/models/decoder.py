"""The interface that every drafter and the deliberator share, and that all decoding drives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from cvlnm.models.products import activation_type, widened
from cvlnm.models.rows import Rows


class Images(NamedTuple):
    """A batch of region features, padded to one number of regions."""

    objects: Tensor
    """R_O: [images, regions, width]."""
    attributes: Tensor
    """R_A, likewise."""
    mask: Tensor
    """[images, regions], false at padding."""
    fixed: bool = False
    """Whether to decode them in fixed shapes. See `Rows.fixed`."""

    def rows(self, seats: int = 1) -> Rows:
        """Rows for `seats` captions of each image."""
        places = torch.arange(len(self.mask) * seats, device=self.mask.device)
        return Rows(len(self.mask), seats, places, self.fixed, full=True)


@dataclass
class State:
    """Every field has one row a caption, so selecting rows leaves nothing behind."""

    rows: Rows

    def select(self, index: Tensor | slice) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[index] for f in fields(self)})


@dataclass
class LstmState(State):
    h: Tensor
    c: Tensor


@dataclass
class TwoLstmState(State):
    h1: Tensor
    c1: Tensor
    h2: Tensor
    c2: Tensor


type Trace = dict[str, Tensor]
"""What a step can tell about itself, one row a caption: `modules` (logits) and `memory`."""


class Decoder(nn.Module, ABC):
    """A context, from the decoder's own `prepare`, holds all that is computed once an image."""

    dropout: nn.Module
    output: nn.Linear
    fusable = False
    """Whether a GPU may keep its activations in bf16, and compile its `step`."""

    @abstractmethod
    def start(self, context: Any, rows: Rows) -> State:
        """The state before the first word."""

    @abstractmethod
    def embed(self, words: Tensor) -> Tensor:
        """All that depends on the input word alone, for `words` of any shape."""

    @abstractmethod
    def step(self, context: Any, state: Any, embedded: Tensor) -> tuple[State, Tensor, Trace]:
        """The next state, the hidden vectors [rows, width], and the trace."""

    def readout(self, hidden: Tensor) -> Tensor:
        """The next word's logits."""
        return widened(self.output(self.dropout(hidden)))

    def zeros(self, rows: Rows) -> Tensor:
        """A state's part that is as wide as the hidden vector."""
        shape, dtype = (len(rows), self.output.in_features), activation_type(self.output)
        return self.output.weight.new_zeros(shape, dtype=dtype)


class Drafter(Decoder):
    refined_width: int

    @abstractmethod
    def prepare(self, images: Images) -> Any: ...

    @abstractmethod
    def refined(self, context: Any) -> Tensor:
        """[images, regions, refined_width], for the deliberator."""
