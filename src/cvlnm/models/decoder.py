"""The interface that every drafter and the deliberator share, and that all decoding drives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from torch import Tensor, nn


class Images(NamedTuple):
    """A batch of region features, padded to the image with the most regions."""

    objects: Tensor
    """R_O: [images, regions, width]."""
    attributes: Tensor
    """R_A, likewise."""
    mask: Tensor
    """[images, regions], false at padding."""


class Rows:
    """The image of each caption being decoded.

    Grouping rows by image lets them all attend to one copy of that image's keys and values.
    """

    def __init__(self, image: Tensor, images: int) -> None:
        self.image, self.images = image, images

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, index: Tensor | slice) -> "Rows":
        return Rows(self.image[index], self.images)

    def group(self, x: Tensor) -> Tensor:
        """[rows, width] to [images, seats, width], with zeros in the empty seats."""
        places, seats = self._seating
        grid = x.new_zeros(self.images * seats, x.shape[1]).index_copy_(0, places, x)
        return grid.view(self.images, seats, -1)

    def ungroup(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self._seating[0])

    @cached_property
    def _seating(self) -> tuple[Tensor, int]:
        seat = (self.image[:, None] == self.image).tril(-1).sum(1)
        seats = int(seat.max()) + 1
        return self.image * seats + seat, seats


@dataclass
class State:
    """Every field has one row a caption, so selecting rows leaves nothing behind."""

    rows: Rows

    def select(self, index: Tensor | slice) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[index] for f in fields(self)})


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

    output: nn.Linear
    """The last layer of `readout`."""

    @abstractmethod
    def start(self, context: Any, image: Tensor) -> State:
        """The first state of one caption for each entry of `image`, an index into the batch."""

    @abstractmethod
    def embed(self, words: Tensor) -> Tensor:
        """All that depends on the input word alone, for `words` of any shape."""

    @abstractmethod
    def step(self, context: Any, state: Any, embedded: Tensor) -> tuple[State, Tensor, Trace]:
        """The next state, the hidden vectors [rows, width], and the trace."""

    @abstractmethod
    def readout(self, hidden: Tensor) -> Tensor:
        """The next word's logits."""


class Drafter(Decoder):
    refined_width: int

    @abstractmethod
    def prepare(self, images: Images) -> Any: ...

    @abstractmethod
    def refined(self, context: Any) -> Tensor:
        """[images, regions, refined_width], for the deliberator."""
