"""Each n-gram's inverse document frequency in training, which is CIDEr-D's weight for it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import PAD
from cvlnm.files.folders import naming_file_in_errors
from cvlnm.files.weights import load_tensors, save_tensors
from cvlnm.language import LONGEST_NGRAM

FILE = "rarity.safetensors"
RADIX = 1_000_003
"""An n-gram's key is its words as digits. Four overflow, which makes the key a 64-bit hash."""
TOP_KEY = torch.iinfo(torch.int64).max


class NgramIdf(NamedTuple):
    keys: Tensor
    """The sorted keys of the n-grams that several photos have, followed by `TOP_KEY`."""
    weights: Tensor
    """The keys' inverse document frequencies. The last one serves all other n-grams."""

    @classmethod
    def among(cls, captions: Tensor, of_each_photo: Sequence[int]) -> Self:
        """Compute the weights from padded tokens, given how many rows each photo has in turn."""
        photos = torch.repeat_interleave(torch.tensor(of_each_photo))
        keys, present = ngrams(captions)
        distinct, ids = keys[present].unique(return_inverse=True)
        pairs = (photos[:, None, None].expand_as(keys)[present] * len(distinct) + ids).unique()
        counts = (pairs % len(distinct)).bincount()
        shared, counts = distinct[counts > 1], F.pad(counts[counts > 1], (0, 1), value=1)
        top = shared.new_tensor([TOP_KEY])
        return cls(torch.cat([shared, top]), (len(of_each_photo) / counts).log())

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Load the weights, or return None if the folder has none. Only consensus needs them."""
        if not (file := folder / FILE).exists():
            return None
        with naming_file_in_errors(file):
            keys, weights = idf = cls(**load_tensors(file))
            if keys.shape != (len(weights),) or weights.dim() != 1 or keys[-1].item() != TOP_KEY:
                raise ValueError("its keys and weights do not match")
        return idf

    def save(self, folder: Path) -> None:
        save_tensors(self._asdict(), folder / FILE)

    def to(self, device: torch.device) -> Self:
        return self._replace(keys=self.keys.to(device), weights=self.weights.to(device))

    def of(self, keys: Tensor) -> Tensor:
        places = torch.searchsorted(self.keys, keys)
        return self.weights[places.where(self.keys[places] == keys, -1)]


def ngrams(captions: Tensor) -> tuple[Tensor, Tensor]:
    """Return the key of the n-gram at each position, and a mask of real ones: [rows, n, length]."""
    padded = F.pad(captions.long(), (0, LONGEST_NGRAM - 1), value=PAD)
    windows = padded.unfold(1, captions.shape[1], 1)
    keys = [windows[:, 0]]
    for words in windows[:, 1:].unbind(1):
        keys.append(keys[-1] * RADIX + words)
    return torch.stack(keys, 1), windows != PAD
