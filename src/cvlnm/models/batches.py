"""One split's photos and captions, in batches that are read ahead of their use."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cvlnm.data.photos import Photo
from cvlnm.data.vocabulary import PAD
from cvlnm.models.buckets import Buckets
from cvlnm.models.decoder import Images
from cvlnm.models.rows import Rows
from cvlnm.runtime import distributed
from cvlnm.runtime.feeding import paced, read_ahead, send
from cvlnm.runtime.hardware import Hardware
from cvlnm.vision.store import FEATURE_SETS, FeatureStore

ALIGNED_REGIONS = 8
"""Regions are padded to a multiple of this, as tensor cores need."""


class Batch(NamedTuple):
    photos: np.ndarray
    """The photos' indices in the split: [images]."""
    images: Images
    words: Tensor
    """The target tokens: [images x seats, length]. A seat without a caption is all padding."""
    modules: Tensor
    """The module of each target token, in the shape of `words`."""
    sampled: Tensor | None = None
    """Under scheduled sampling, true where a target follows the model's own word."""
    filler: bool = False
    """A filler batch only keeps this process in step with the others, and counts for nothing."""

    def rows(self) -> Rows:
        return self.images.rows(len(self.words) // len(self.photos))


class Buffers(NamedTuple):
    """A batch's features on the host."""

    ids: list[int | str]
    sets: list[Tensor]
    """Each feature set is [images, regions, width]. There is only one if it serves as both."""
    mask: Tensor


class PhotoSplit:
    """The photos of a split that have features."""

    def __init__(
        self, photos: Sequence[Photo], split: str, store: FeatureStore, hardware: Hardware
    ) -> None:
        starts = accumulate((len(photo.tokens) for photo in photos), initial=0)
        kept = [
            (photo, np.arange(start, start + len(photo.tokens)))
            for photo, start in zip(photos, starts, strict=False)
            if photo.split == split and photo.id in store
        ]
        self.photos = [photo for photo, _ in kept]
        self.caption_rows = [rows for _, rows in kept]
        self.store, self.hardware = store, hardware

    def __len__(self) -> int:
        return len(self.photos)

    def keep_captions(self, count: int, seed: int) -> None:
        """Keep `count` random captions of each photo. A smaller count keeps a subset of them."""
        for place, photo in enumerate(self.photos):
            order = np.random.default_rng([seed, place]).permutation(len(photo.tokens))
            kept = np.sort(order[:count])
            self.photos[place] = photo._replace(
                references=[photo.references[i] for i in kept],
                tokens=[photo.tokens[i] for i in kept],
            )
            self.caption_rows[place] = self.caption_rows[place][kept]

    def all_rows(self) -> Tensor:
        return torch.from_numpy(np.concatenate(self.caption_rows))

    def images(self, batches: Iterable[Sequence[int]], shared: bool = False) -> Iterator[Images]:
        """Yield each batch's features, or only this process's part of them if it is `shared`."""
        for _, sets, mask in paced(self.on_host(batches, shared), self.hardware.device):
            yield as_images([sets[0], sets[-1], mask], self.hardware)

    def on_host(self, batches: Iterable[Sequence[int]], shared: bool = False) -> Iterator[Buffers]:
        empty = (self._allocate(places, shared) for places in batches)
        return read_ahead(self._fill, empty, self.hardware.workers)

    def _allocate(self, places: Sequence[int], shared: bool) -> Buffers:
        """Allocate buffers. The whole batch picks the bucket, so all processes change together."""
        own = distributed.local_slice(len(places)) if shared else slice(None)
        ids, counts = [self.photos[i].id for i in places[own]], self._counts[list(places)]
        size = counts[own].max()
        if self.hardware.fixed_shapes:
            size = self._buckets.holding(counts.max(), len(places))
        (width,), dtype = self.store.widths, getattr(torch, self.store.dtype.name)
        # torch keeps freed pinned memory for requests of its size, so all batches ask for one.
        most, pinned = len(ids) * self._counts.max(), self.hardware.on_gpu
        blocks = (
            torch.empty(most, width, dtype=dtype, pin_memory=pinned)
            for _ in range(1 if self.store.has_one_set else len(FEATURE_SETS))
        )
        sets = [block[: len(ids) * size].view(len(ids), size, width) for block in blocks]
        return Buffers(ids, sets, torch.from_numpy(np.arange(size) < counts[own, None]))

    def _fill(self, buffers: Buffers) -> Buffers:
        for name, features in zip(FEATURE_SETS, buffers.sets, strict=False):
            self.store.read_padded(buffers.ids, name, features.numpy())
        return buffers

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.array([self.store.count(photo.id) for photo in self.photos])

    @cached_property
    def _buckets(self) -> Buckets:
        return Buckets(self._counts, ALIGNED_REGIONS)


class Targets(NamedTuple):
    """The target tokens and their modules, with one row for each caption of the corpus."""

    words: Tensor
    modules: Tensor

    def in_order(self, split: PhotoSplit, batch_images: int) -> Iterator[Batch]:
        places, buckets = list(batched(range(len(split)), batch_images)), self._buckets(split)
        for some, images in zip(places, split.images(places), strict=True):
            rows = [split.caption_rows[i] for i in some]
            seats = max(map(len, rows))
            yield self._batch(some, images, rows, seats, self._length(rows, seats, buckets))

    def shuffled(
        self,
        split: PhotoSplit,
        batch_images: int,
        captions: int,
        seed: Sequence[int],
        skip: int,
        sampled_share: float | None = None,
        one_length: bool = False,
        repeats: int = 1,
    ) -> Generator[Batch, None, None]:
        """Yield an epoch's batches after the first `skip`. The seed alone decides their content.

        Each of several processes gets its own part of each. `one_length` spares graphs where the
        captions' padding costs nothing.
        """
        shuffler = np.random.default_rng(seed)
        order = [i for _ in range(repeats) for i in shuffler.permutation(len(split)).tolist()]
        places = list(batched(order, batch_images))[skip:]
        seats = min(captions, max(map(len, split.caption_rows)))
        read = split.images(places, shared=True)
        buckets = None if one_length else self._buckets(split)
        for number, (some, images) in enumerate(zip(places, read, strict=True)):
            random = np.random.default_rng([*seed, skip + number + 1])
            rows = [random.permutation(split.caption_rows[i])[:seats] for i in some]
            own, length = distributed.local_slice(len(some)), self._length(rows, seats, buckets)
            batch = self._batch(some[own], images, rows[own], seats, length)
            if sampled_share is not None:
                draws = random.random((len(some), seats, self.words.shape[1]))[own, :, :length]
                sampled = torch.from_numpy(draws < sampled_share).flatten(0, 1)
                batch = batch._replace(sampled=send(sampled, batch.words.device))
            yield batch._replace(filler=distributed.is_filler(len(some)))

    def _buckets(self, split: PhotoSplit) -> Buckets | None:
        return Buckets(self._lengths(split.caption_rows)) if split.hardware.fixed_shapes else None

    def _lengths(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        return (self.words.numpy()[np.concatenate(rows)] != PAD).sum(1)

    def _length(self, rows: Sequence[np.ndarray], seats: int, buckets: Buckets | None) -> int:
        if not buckets:
            return self.words.shape[1]
        return buckets.holding(self._lengths(rows).max(), len(rows) * seats)

    def _batch(
        self,
        places: Sequence[int],
        images: Images,
        rows: Sequence[np.ndarray],
        seats: int,
        length: int,
    ) -> Batch:
        arrays = (x.numpy()[:, :length] for x in self)
        seated = (stack_padded([x[r] for r in rows], seats, PAD).astype(np.int64) for x in arrays)
        words, modules = (send(torch.from_numpy(x), images.mask.device) for x in seated)
        return Batch(np.array(places), images, words.flatten(0, 1), modules.flatten(0, 1))


def pad_regions(sets: Sequence[Sequence[np.ndarray]]) -> list[Tensor]:
    """Pad both feature sets to one number of regions, and return them with their mask."""
    counts = np.array([len(regions) for regions in sets[0]])
    size = counts.max()
    arrays = [*(stack_padded(x, size, 0) for x in sets), np.arange(size) < counts[:, None]]
    return [torch.from_numpy(array) for array in arrays]


def as_images(padded: Sequence[Tensor], hardware: Hardware) -> Images:
    objects, attributes, mask = (send(x, hardware.device) for x in padded)
    return Images(objects.float(), attributes.float(), mask, hardware.fixed_shapes)


def stack_padded(arrays: Sequence[np.ndarray], size: int, padding: int) -> np.ndarray:
    stacked = np.full((len(arrays), size, arrays[0].shape[1]), padding, arrays[0].dtype)
    for place, array in zip(stacked, arrays, strict=True):
        place[: len(array)] = array
    return stacked
