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
    """The object features R_O: [images, regions, width]."""
    attributes: Tensor
    """The attribute features R_A, likewise. A source with one set of features gives it as both."""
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
    """The cells, likewise."""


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
    """What `readout` applies to the hidden vectors."""
    output: nn.Linear
    """From a hidden vector to the next word's logits."""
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
        """The next state, the hidden vectors [rows, width], and a trace, which may be `{}`."""

    def readout(self, hidden: Tensor) -> Tensor:
        """The next word's logits."""
        return widened(self.output(self.dropout(hidden)))

    def zeros(self, rows: Rows) -> Tensor:
        """Zeros [rows, the width of the hidden vector], to start a state with."""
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
        """All that is computed once an image, in any form. Other methods get it as `context`."""

    @abstractmethod
    def refined(self, context: Any) -> Tensor:
        """The regions as the deliberator reads them: [images, regions, refined_width]."""
