"""CIDEr-D of a model's own tokens, in process: SCST's reward, and the validation score."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from cvlnm.data.photos import Photo, all_captions
from cvlnm.data.vocabulary import END, PAD, Vocabulary
from cvlnm.evaluation.cider import CiderD
from cvlnm.evaluation.tensor_cider import TensorCider
from cvlnm.runtime.hardware import Hardware

type Scorer = Callable[[np.ndarray, Tensor], Tensor]
"""The score of each row of tokens, as a caption of the photo at its place in a split."""


class TokenScorer:
    """Scores against the uncut references of `photos`, which give the document frequencies.

    The reward counts the end token as a word. Without it, captions learn to end in "with a".
    """

    def __init__(self, photos: Sequence[Photo], vocabulary: Vocabulary, count_end: bool) -> None:
        # Rare words get ids of their own, because as one UNK they would match each other.
        rare = {word for caption in all_captions(photos) for word in caption} - {*vocabulary.words}
        every_word = Vocabulary([*vocabulary.words, *sorted(rare)])
        end = [END] if count_end else []
        self._count_end = count_end
        self._references = [[every_word.encode(x) + end for x in photo.tokens] for photo in photos]
        self._cider = CiderD(self._references)

    def as_reward(self, hardware: Hardware) -> "Scorer | TensorCider":
        """In fixed shapes it moves to the device if it can, so that no step waits for the host."""
        moves = hardware.fixed_shapes and self._count_end and TensorCider.suits(self._references)
        return TensorCider(self._references, hardware.device) if moves else self

    def __call__(self, places: np.ndarray, tokens: Tensor) -> Tensor:
        """The score of each row of `tokens` as a caption of `photos[places]`."""
        ids = tokens.cpu().numpy()
        lengths = ((ids != PAD) & ((ids != END) | self._count_end)).sum(1)
        return torch.from_numpy(self._cider(places, ids, lengths))
