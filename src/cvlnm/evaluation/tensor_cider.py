"""CIDEr-D in tensors of fixed shapes, which a GPU computes without waiting for the host.

It compares every n-gram with every other, so on a CPU `cider.py` is far quicker.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from cvlnm.data.vocabulary import PAD
from cvlnm.language import LENGTH_SIGMA, SCALE
from cvlnm.language.ngrams import NgramIdf, ngrams

type References = Sequence[Sequence[Sequence[int]]]
"""The token ids of each reference of each photo."""

MOST_PAIRS = 100_000
"""The most pairs of positions in a photo's padded references. COCO has a fifth as many."""


class TensorCider:
    """Scores against references that lie on the device, and that give the document frequencies."""

    def __init__(self, references: References, device: torch.device) -> None:
        counts = np.array([len(of_photo) for of_photo in references])
        lengths = np.array([len(caption) for caption in chain(*references)])
        captions = np.full((len(lengths), lengths.max()), PAD, np.int32)
        words = np.fromiter(chain.from_iterable(chain(*references)), np.int32)
        captions[np.arange(lengths.max()) < lengths[:, None]] = words
        table = np.full((len(counts), counts.max(), lengths.max()), PAD, np.int32)
        table[np.arange(counts.max()) < counts[:, None]] = captions
        self._idf = NgramIdf.among(torch.from_numpy(captions), counts.tolist()).to(device)
        self._references, self._counts = (torch.from_numpy(x).to(device) for x in (table, counts))

    @staticmethod
    def suits(references: References) -> bool:
        return max(map(len, references)) * max(map(len, chain(*references))) ** 2 <= MOST_PAIRS

    def __call__(self, photos: Tensor, captions: Tensor) -> Tensor:
        """[photos, captions], from padded tokens [photos, captions, length]."""
        scores = _cider_per_reference(captions, self._references[photos], self._idf)
        return scores.sum(2) / self._counts[photos, None]


def _cider_per_reference(captions: Tensor, references: Tensor, idf: NgramIdf) -> Tensor:
    """[photos, captions, references], from the padded tokens of both. Mere padding scores 0."""
    keys, squares, counts, norms = (x[:, :, None] for x in _vectors(captions, idf))
    their_keys, _, _, their_norms = (x[:, None] for x in _vectors(references, idf))
    theirs = _occurrences(keys, their_keys, squares.dtype)
    # An n-gram that occurs c times is visited c times.
    products = (counts.minimum(theirs) * theirs * squares / counts).sum(-1)
    cosines = (products / (norms * their_norms)).where(products > 0, 0)
    gaps = (captions != PAD).sum(2)[:, :, None] - (references != PAD).sum(2)[:, None]
    return SCALE * cosines.mean(-1) * (-(gaps**2) / (2 * LENGTH_SIGMA**2)).exp()


def _vectors(captions: Tensor, idf: NgramIdf) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return each n-gram's key, squared idf and count [..., n, length], and then the norms."""
    keys, present = (x.unflatten(0, captions.shape[:2]) for x in ngrams(captions.flatten(0, 1)))
    squares = idf.of(keys) ** 2 * present
    counts = _occurrences(keys, keys, squares.dtype)
    return keys, squares, counts, (counts * squares).sum(-1).sqrt()


def _occurrences(keys: Tensor, among: Tensor, dtype: torch.dtype) -> Tensor:
    return (keys[..., None] == among[..., None, :]).sum(-1, dtype=dtype)
