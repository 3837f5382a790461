"""The interface that every drafter and the deliberator share, and that all decoding drives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from cvlnm.models.products import activation_type, at_least_fp32
from cvlnm.models.rows import Rows


class Images(NamedTuple):
    """A batch of region features, padded to one number of regions."""

    objects: Tensor
    """The object features R_O: [images, regions, width]."""
    attributes: Tensor
    """The attribute features R_A, in the shape of `objects`. With one set, both are the same."""
    mask: Tensor
    """The mask [images, regions], which is false at padding."""
    fixed: bool = False
    """If this is true, the images are decoded in fixed shapes. See `Rows.fixed`."""

    def rows(self, seats: int = 1) -> Rows:
        """Return the `Rows` for `seats` captions of each image."""
        places = torch.arange(len(self.mask) * seats, device=self.mask.device)
        return Rows(len(self.mask), seats, places, self.fixed, full=True)


@dataclass
class State:
    """What a decoder carries from word to word.

    Every field has one row a caption, so that all of it follows a beam, or leaves with its caption.
    """

    rows: Rows
    """The image of each caption. Derive a dataclass from this one, and add your tensors."""

    def select(self, index: Tensor | slice) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[index] for f in fields(self)})


@dataclass
class LstmState(State):
    """The state of one LSTM, made as `LstmState(rows, h, c)`."""

    h: Tensor
    """The hidden vectors: [rows, width]."""
    c: Tensor
    """The cell states: [rows, width]."""


@dataclass
class TwoLstmState(State):
    h1: Tensor
    c1: Tensor
    h2: Tensor
    c2: Tensor


type Trace = dict[str, Tensor]
"""What a step can tell about itself, one row a caption: `modules` (logits) and `memory`."""


class Decoder(nn.Module, ABC):
    """Writes captions word by word. Its `prepare` gives the context, computed once an image."""

    dropout: nn.Module
    """The dropout that `readout` applies to the hidden vectors."""
    output: nn.Linear
    """The layer that turns a hidden vector into the next word's logits."""
    fusable = False
    """If this is true, a GPU may keep the decoder's activations in bf16 and compile its `step`."""

    @abstractmethod
    def start(self, context: Any, rows: Rows) -> State:
        """Return the state before the first word."""

    @abstractmethod
    def embed(self, words: Tensor) -> Tensor:
        """Compute all that depends on the input word alone, for `words` of any shape."""

    @abstractmethod
    def step(self, context: Any, state: Any, embedded: Tensor) -> tuple[State, Tensor, Trace]:
        """Return the next state, the hidden vectors [rows, width] and a trace, which may be {}."""

    def readout(self, hidden: Tensor) -> Tensor:
        """Return the next word's logits."""
        return at_least_fp32(self.output(self.dropout(hidden)))

    def zeros(self, rows: Rows) -> Tensor:
        """Return zeros [rows, the width of the hidden vector], to start a state with."""
        shape, dtype = (len(rows), self.output.in_features), activation_type(self.output)
        return self.output.weight.new_zeros(shape, dtype=dtype)


class Drafter(Decoder):
    """A captioning model, which writes the first caption. It is an `nn.Module`.

    Its constructor gets the size of the vocabulary, the width of the features and `model.options`.
    It must set the three attributes.
    """

    refined_width: int
    """The width of the vectors that `refined` returns."""

    @abstractmethod
    def prepare(self, images: Images) -> Any:
        """Compute what is needed once an image, in any form. Other methods get it as `context`."""

    @abstractmethod
    def refined(self, context: Any) -> Tensor:
        """Return the regions as the deliberator reads them: [images, regions, refined_width]."""
