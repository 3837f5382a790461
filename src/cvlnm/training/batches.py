"""One split's photos and captions, in batches."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cvlnm.data.photos import Photo
from cvlnm.models.decoder import Images
from cvlnm.vision.store import FEATURE_SETS, FeatureStore


class Batch(NamedTuple):
    photos: np.ndarray
    """[images], places in the split."""
    images: Images
    image: Tensor
    """[captions], each caption's place in `images`."""
    words: Tensor
    """[captions, length], the targets."""
    modules: Tensor
    """[captions, length], the targets' modules."""


class PhotoSplit:
    """The photos of a split that have features."""

    def __init__(
        self, photos: Sequence[Photo], split: str, store: FeatureStore, device: torch.device
    ) -> None:
        starts = accumulate((len(photo.tokens) for photo in photos), initial=0)
        kept = [
            (photo, np.arange(start, start + len(photo.tokens)))
            for photo, start in zip(photos, starts, strict=False)
            if photo.split == split and photo.id in store
        ]
        self.photos = [photo for photo, _ in kept]
        self.caption_rows = [rows for _, rows in kept]
        self.store, self.device = store, device

    def __len__(self) -> int:
        return len(self.photos)

    def all_rows(self) -> Tensor:
        return torch.from_numpy(np.concatenate(self.caption_rows))

    def images(self, places: Sequence[int] | np.ndarray) -> Images:
        objects, attributes = (
            [torch.from_numpy(self.store.read(self.photos[i].id, name)) for i in places]
            for name in FEATURE_SETS
        )
        counts = torch.tensor([len(regions) for regions in objects])
        return Images(
            pad_sequence(objects, batch_first=True).to(self.device, torch.float32),
            pad_sequence(attributes, batch_first=True).to(self.device, torch.float32),
            (torch.arange(int(counts.max())) < counts[:, None]).to(self.device),
        )


class Targets(NamedTuple):
    """Rows for all captions of the corpus."""

    words: Tensor
    modules: Tensor

    def batch(self, split: PhotoSplit, places: Sequence[int], rows: Sequence[np.ndarray]) -> Batch:
        image = torch.arange(len(places)).repeat_interleave(torch.tensor(list(map(len, rows))))
        chosen = torch.from_numpy(np.concatenate(rows))
        tensors = (
            x.to(split.device, torch.long)
            for x in (image, self.words[chosen], self.modules[chosen])
        )
        return Batch(np.array(places), split.images(places), *tensors)

    def in_order(self, split: PhotoSplit, batch_images: int) -> Iterator[Batch]:
        for places in batched(range(len(split)), batch_images):
            yield self.batch(split, places, [split.caption_rows[i] for i in places])

    def shuffled(
        self, split: PhotoSplit, batch_images: int, captions: int, seed: Sequence[int], skip: int
    ) -> Iterator[Batch]:
        """An epoch, less its first `skip` batches. The seed alone decides what each one holds."""
        order = np.random.default_rng(seed).permutation(len(split)).tolist()
        for number, places in list(enumerate(batched(order, batch_images), 1))[skip:]:
            random = np.random.default_rng([*seed, number])
            rows = [random.permutation(split.caption_rows[i])[:captions] for i in places]
            yield self.batch(split, places, rows)
