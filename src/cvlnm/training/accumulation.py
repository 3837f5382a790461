"""Takes a batch in micro-batches, whose gradients add up to that of the whole."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple, Self

from torch import Tensor

from cvlnm.models.batches import Batch
from cvlnm.runtime import distributed
from cvlnm.runtime.graphs import between_graphs
from cvlnm.runtime.repeating import random_state, set_random_state


class Whole(NamedTuple):
    """What a micro-batch must know of its batch."""

    photos: int
    token_shares: dict[str, Tensor]
    """The share that one token of each pass has in the step's loss."""

    @classmethod
    def of(cls, batch: Batch, tokens: Mapping[str, Tensor]) -> Self:
        """Describe the whole step, given this process's numbers of tokens."""
        shares = {
            x: distributed.loss_scale(n, batch.filler) / n.double() for x, n in tokens.items()
        }
        return cls(len(batch.photos), shares)


def micro_batches(batch: Batch, count: int) -> Iterator[Batch]:
    """Split a batch into parts of nearly equal size, and into fewer if photos are too few."""
    photos, images = len(batch.photos), batch.images
    seats, count = len(batch.words) // photos, min(count, photos)
    for start, end in pairwise(photos * n // count for n in range(count + 1)):
        own, rows = slice(start, end), slice(start * seats, end * seats)
        yield batch._replace(
            photos=batch.photos[own],
            images=images._replace(
                objects=images.objects[own],
                attributes=images.attributes[own],
                mask=images.mask[own],
            ),
            words=batch.words[rows],
            modules=batch.modules[rows],
            sampled=None if batch.sampled is None else batch.sampled[rows],
        )


@contextmanager
def restoring_random_state() -> Iterator[None]:
    """The random numbers that are drawn inside come again afterwards, in a replayed graph too."""
    state: dict[str, Tensor] = {}
    between_graphs(lambda: state.update(random_state()))
    yield
    between_graphs(lambda: set_random_state(state))
