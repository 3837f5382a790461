"""A memory of the training captions, which estimates what people would write of a new photo.

CIDEr-D is a mean over references, so a caption's score can be regressed from a photo's features.
Kernel ridge regression does that in closed form, as one weight for each training photo. It is
solved among the nearest photos alone, so its cost hardly grows with the corpus.
"""

import math
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import END
from cvlnm.errors import CvlnmError
from cvlnm.files.folders import COPY_AGAIN, naming_file_in_errors
from cvlnm.files.records import check_format
from cvlnm.files.weights import load_tensors, save_tensors
from cvlnm.models.batches import PhotoSplit
from cvlnm.models.decoder import Images
from cvlnm.models.layers import masked_mean
from cvlnm.runtime.graphs import between_graphs
from cvlnm.runtime.usage import lap
from cvlnm.settings.stored import CAPTION_MEMORY

FORMAT = 1
NEIGHBOURS, SHARPNESS, RIDGE = 200, 2.0, 1.0
KEY_WIDTH = 256
SAME_PHOTO = 0.999
"""Keys with a greater cosine differ only by rounding."""
MEASURED_PHOTOS, BATCH_IMAGES = 10_000, 100


class CaptionMemory(NamedTuple):
    whole: Tensor
    """The index of the region that shows the whole photo: [1], or [0] if there is none."""
    centre: Tensor
    """The training photos' mean summary: [1 or 2, the features' width]."""
    axes: Tensor
    """The principal axes of the summaries: [their width, the keys' width]."""
    keys: Tensor
    """One for each training photo: [photos, the keys' width]."""
    counts: Tensor
    """The number of each photo's captions."""
    captions: Tensor
    """All photos' padded tokens, in turn: [captions, length]."""

    def keys_of(self, images: Images) -> Tensor:
        return F.normalize(_directions(_summaries(images, self.whole), self.centre) @ self.axes)

    def recall(self, images: Images, others_only: bool = False) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each image's references [captions, length] and their weights, of either sign.

        With `others_only`, a training photo recalls neither itself nor any copy of itself.
        """
        starts = self.counts.cumsum(0) - self.counts
        nearest = (self.keys_of(images) @ self.keys.T).topk(min(NEIGHBOURS, len(self.keys)))
        for cosines, photos in zip(*nearest, strict=True):
            if others_only:
                cosines, photos = (x[cosines < SAME_PHOTO] for x in (cosines, photos))
            keys, counts = self.keys[photos], self.counts[photos]
            gram = _kernel(keys @ keys.T) + RIDGE * torch.eye(len(keys), device=keys.device)
            weights = torch.linalg.solve(gram, _kernel(cosines)) / counts
            shifts = (starts[photos] - counts.cumsum(0) + counts).repeat_interleave(counts)
            rows = shifts + torch.arange(len(shifts), device=keys.device)
            yield self.captions[rows], weights.repeat_interleave(counts)

    def recall_words(self, images: Images, words: int) -> Tensor:
        """Estimate from other photos what share of each image's references has each word."""
        shares = images.objects.new_zeros(len(images.mask), words)

        def fill() -> None:  # Its shapes depend on the neighbours, so no graph can hold it.
            for own, recalled in zip(shares, self.recall(images, others_only=True), strict=True):
                own.copy_(word_shares(*recalled, words).clamp(min=0))

        between_graphs(fill)
        return shares

    def check_fits(self, words: int, feature_width: int, folder: Path) -> None:
        """Raise if it cannot be the memory of the model in `folder`, which has these sizes."""
        if self.captions.max() >= words or self.centre.shape[1] != feature_width:
            raise CvlnmError(f"{folder / CAPTION_MEMORY} is another model's. {COPY_AGAIN}")

    def to(self, device: torch.device) -> Self:
        return type(self)(*(x.to(device) for x in self))

    def save(self, file: Path) -> None:
        small = {"keys": self.keys.half(), "captions": self.captions.int()}
        save_tensors(self._asdict() | small | {"format": torch.tensor(FORMAT)}, file)

    @classmethod
    def load(cls, file: Path) -> Self:
        with naming_file_in_errors(file):
            tensors = load_tensors(file)
            check_format(file, tensors.pop("format").item(), FORMAT)
            memory = cls(**tensors | {"keys": tensors["keys"].float()})
            photos, width = memory.keys.shape
            fits = memory.axes.shape == (memory.centre.numel(), width)
            if not (
                fits and (len(memory.counts), memory.counts.sum()) == (photos, len(memory.captions))
            ):
                raise ValueError("its parts do not match")
        return memory


def word_shares(captions: Tensor, weights: Tensor, words: int) -> Tensor:
    """Return, for each word, the total weight of those padded captions that have it: [words]."""
    ordered = captions.sort(1).values
    counted = (ordered > END) & (ordered != F.pad(ordered, (1, -1)))
    tokens, own = ordered[counted].long(), weights[:, None].expand_as(ordered)[counted]
    return weights.new_zeros(words).index_put_((tokens,), own, accumulate=True)


@torch.no_grad()
def memorise(train: PhotoSplit, words: Tensor, whole_photo_place: int | None) -> CaptionMemory:
    """Make the memory of a split. `words` has a row of tokens for each caption of the corpus."""
    device = train.hardware.device
    whole = torch.tensor([] if whole_photo_place is None else [whole_photo_place]).long().to(device)

    def batches(step: int) -> Iterator[Images]:
        return train.images(batched(range(0, len(train), step), BATCH_IMAGES))

    step = math.ceil(len(train) / MEASURED_PHOTOS)
    summaries = torch.cat([_summaries(images, whole) for images in batches(step)])
    directions = _directions(summaries, centre := summaries.mean(0))
    axes = torch.linalg.eigh(directions.T @ directions).eigenvectors[:, -KEY_WIDTH:]
    counts = torch.tensor([len(rows) for rows in train.caption_rows])
    memory = CaptionMemory(whole, centre, axes, torch.empty(0), counts, words[train.all_rows()])
    with lap("photos", len(train)):
        return memory._replace(keys=torch.cat([memory.keys_of(images) for images in batches(1)]))


def _summaries(images: Images, whole: Tensor) -> Tensor:
    """Return any region of the whole photo, and the mean region: [images, 1 or 2, width]."""
    places = whole % images.mask.sum(1, keepdim=True)
    wholes = images.objects.take_along_dim(places[..., None], 1)
    return torch.cat([wholes, masked_mean(images.objects, images.mask)[:, None]], 1).float()


def _directions(summaries: Tensor, centre: Tensor) -> Tensor:
    return F.normalize(summaries - centre, dim=2).flatten(1)


def _kernel(cosines: Tensor) -> Tensor:
    return (SHARPNESS * (cosines - 1)).exp()
