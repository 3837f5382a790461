"""Keeps track of which image each caption belongs to, while captions come and go."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class Rows:
    """Maps a state's rows to images. Each image has the same number of seats, and a row holds one.

    Grouping rows by image lets them all attend to one copy of that image's keys and values.
    """

    images: int
    seats: int
    places: Tensor
    """Each row's index in the flattened [images, seats]: [rows]."""
    fixed: bool = False
    """If this is true, ended captions stay in, masked, so that no shape depends on a value."""
    full: bool = False
    """This is true if every seat is taken, in order."""

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: Tensor | slice) -> "Rows":
        return replace(self, places=self.places[index], full=False)

    @cached_property
    def image(self) -> Tensor:
        """The index of each row's image: [rows]."""
        return self.places // self.seats

    def with_seats(self, seats: int) -> "Rows":
        """Return rows for the same images, with `seats` seats each and all of them taken."""
        places = torch.arange(self.images * seats, device=self.places.device)
        return replace(self, seats=seats, places=places, full=True)

    def spread(self, of_images: Tensor) -> Tensor:
        """Give each row its image's value, from [images, ...] to [rows, ...]."""
        if self.full:  # Its gradient is then a plain sum, which a compiler can fuse.
            return of_images.repeat_interleave(self.seats, 0)
        return of_images.index_select(0, self.image)

    def group(self, x: Tensor, empty: float = 0) -> Tensor:
        """Arrange [rows, width] as [images, seats, width], with `empty` in the free seats."""
        if not self.full:
            grid = x.new_full((self.images * self.seats, x.shape[1]), empty)
            x = grid.index_copy_(0, self.places, x)
        return x.view(self.images, self.seats, -1)

    def ungroup(self, grid: Tensor) -> Tensor:
        """Return the taken seats of [images, seats, ...] as [rows, ...]."""
        x = grid.flatten(0, 1)
        return x if self.full else x.index_select(0, self.places)
