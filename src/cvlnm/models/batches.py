"""One split's photos and captions, in batches that are read ahead of their use."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, batched, chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cvlnm.data.photos import Photo
from cvlnm.data.vocabulary import PAD
from cvlnm.models.decoder import Images
from cvlnm.models.rows import Rows
from cvlnm.runtime import distributed
from cvlnm.runtime.hardware import Hardware
from cvlnm.vision.store import FEATURE_SETS, FeatureStore


class Batch(NamedTuple):
    photos: np.ndarray
    """[images], places in the split."""
    images: Images
    words: Tensor
    """[images x seats, length], the targets. A seat without a caption is all padding."""
    modules: Tensor
    """Likewise, the targets' modules."""
    sampled: Tensor | None = None
    """Likewise, under scheduled sampling: whether the word before is to be the model's own."""
    filler: bool = False
    """Whether it only keeps this process in step with the others, and counts for nothing."""

    def rows(self) -> Rows:
        return self.images.rows(len(self.words) // len(self.photos))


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
        """A smaller count keeps some of the same captions."""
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

    def images(self, batches: Iterable[Sequence[int]]) -> Iterator[Images]:
        """The features of each batch of places."""
        return (as_images(read, self.hardware) for read in read_ahead(self._read, batches))

    def _read(self, places: Sequence[int]) -> list[Tensor]:
        sets = [[self.store.read(self.photos[i].id, name) for i in places] for name in FEATURE_SETS]
        tensors = pad_regions(sets, self.store.most_regions if self.hardware.fixed_shapes else 0)
        if not self.hardware.on_gpu:
            return tensors
        with torch.cuda.device(distributed.rank()):  # A new thread would start CUDA on GPU 0.
            return [x.pin_memory() for x in tensors]


class Targets(NamedTuple):
    """Rows for all captions of the corpus."""

    words: Tensor
    modules: Tensor

    def in_order(self, split: PhotoSplit, batch_images: int) -> Iterator[Batch]:
        places = list(batched(range(len(split)), batch_images))
        for some, images in zip(places, split.images(places), strict=True):
            rows = [split.caption_rows[i] for i in some]
            yield self._batch(some, images, rows, max(map(len, rows)))

    def shuffled(
        self,
        split: PhotoSplit,
        batch_images: int,
        captions: int,
        seed: Sequence[int],
        skip: int,
        sampled_share: float | None = None,
    ) -> Generator[Batch, None, None]:
        """An epoch, less its first `skip` batches. The seed alone decides what each one holds.

        Each of several processes gets its own part of each.
        """
        order = np.random.default_rng(seed).permutation(len(split)).tolist()
        places = list(batched(order, batch_images))[skip:]
        seats = min(captions, max(map(len, split.caption_rows)))
        read = split.images(some[distributed.local_slice(len(some))] for some in places)
        for number, (some, images) in enumerate(zip(places, read, strict=True)):
            random = np.random.default_rng([*seed, skip + number + 1])
            rows = [random.permutation(split.caption_rows[i])[:seats] for i in some]
            own = distributed.local_slice(len(some))
            batch = self._batch(some[own], images, rows[own], seats)
            if sampled_share is not None:
                draws = random.random((len(some), seats, batch.words.shape[1]))[own]
                sampled = torch.from_numpy(draws < sampled_share).flatten(0, 1)
                batch = batch._replace(sampled=sampled.to(batch.words.device))
            yield batch._replace(filler=distributed.is_filler(len(some)))

    def _batch(
        self, places: Sequence[int], images: Images, rows: Sequence[np.ndarray], seats: int
    ) -> Batch:
        seated = (stack_padded([x.numpy()[r] for r in rows], seats, PAD) for x in self)
        words, modules = (torch.from_numpy(x).flatten(0, 1).long() for x in seated)
        device = images.mask.device
        return Batch(np.array(places), images, words.to(device), modules.to(device))


def pad_regions(sets: Sequence[Sequence[np.ndarray]], at_least: int = 0) -> list[Tensor]:
    """Both sets and their mask. With NumPy, since torch would start a second pool of threads."""
    counts = np.array([len(regions) for regions in sets[0]])
    size = max(at_least, counts.max())
    arrays = [*(stack_padded(x, size, 0) for x in sets), np.arange(size) < counts[:, None]]
    return [torch.from_numpy(array) for array in arrays]


def as_images(padded: Sequence[Tensor], hardware: Hardware) -> Images:
    objects, attributes, mask = (x.to(hardware.device, non_blocking=True) for x in padded)
    return Images(objects.float(), attributes.float(), mask, hardware.fixed_shapes)


def stack_padded(arrays: Sequence[np.ndarray], size: int, padding: int) -> np.ndarray:
    stacked = np.full((len(arrays), size, arrays[0].shape[1]), padding, arrays[0].dtype)
    for place, array in zip(stacked, arrays, strict=True):
        place[: len(array)] = array
    return stacked


def read_ahead[T, R](read: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, which works on the next item in a thread while this one is in use."""
    with ThreadPoolExecutor(1) as pool:
        reads = (pool.submit(read, item) for item in items)
        for this, _ in pairwise(chain(reads, [None])):
            yield this.result()  # type: ignore[union-attr]
