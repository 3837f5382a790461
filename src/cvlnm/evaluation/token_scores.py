"""CIDEr-D of a model's own tokens, in process: SCST's reward, and the validation score."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from cvlnm.data.photos import Photo
from cvlnm.data.vocabulary import END, PAD, Vocabulary
from cvlnm.evaluation.cider import CiderD
from cvlnm.evaluation.tensor_cider import TensorCider
from cvlnm.runtime.hardware import Hardware

type Scorer = Callable[[np.ndarray, Tensor], Tensor]
"""The score of each row of tokens, as a caption of the photo at its place in a split."""


class TokenScorer:
    """Scores against the uncut references of `photos`, which give the document frequencies.

    The reward counts the end token as a word. Without it, captions learn to end in "with a".
    Subwords are put together first, so that it always counts words.
    """

    def __init__(self, photos: Sequence[Photo], vocabulary: Vocabulary, count_end: bool) -> None:
        references = list(map(vocabulary.reference_words, photos))
        known = vocabulary.words if vocabulary.tokens_are_words else []
        # Rare words get ids of their own, because as one UNK they would match each other.
        rare = {word for own in references for caption in own for word in caption} - {*known}
        self._every_word = Vocabulary([*known, *sorted(rare)])
        self._vocabulary, self._count_end = vocabulary, count_end
        end = [END] if count_end else []
        self._references = [[self._every_word.encode(x) + end for x in own] for own in references]
        self._cider = CiderD(self._references)

    def as_reward(self, hardware: Hardware) -> "Scorer | TensorCider":
        """In fixed shapes it moves to the device if it can, so that no step waits for the host."""
        can = self._count_end and self._vocabulary.tokens_are_words
        moves = hardware.fixed_shapes and can and TensorCider.suits(self._references)
        return TensorCider(self._references, hardware.device) if moves else self

    def __call__(self, places: np.ndarray, tokens: Tensor) -> Tensor:
        """The score of each row of `tokens` as a caption of `photos[places]`."""
        ids = tokens.cpu().numpy()
        if not self._vocabulary.tokens_are_words:
            ids = self._as_words(ids.tolist())
        lengths = ((ids != PAD) & ((ids != END) | self._count_end)).sum(1)
        return torch.from_numpy(self._cider(places, ids, lengths))

    def _as_words(self, rows: Sequence[list[int]]) -> np.ndarray:
        """Pieces can spell words that no reference has. Each gets a new id, for the same reason."""
        new: dict[str, int] = {}
        captions = []
        for row in rows:
            words = self._vocabulary.words_of(row)
            ids = [
                known if known > END else new.setdefault(word, len(self._every_word) + len(new))
                for word, known in zip(words, self._every_word.encode(words), strict=True)
            ]
            captions.append(ids + [END] * (END in row))
        width = max(map(len, captions))
        return np.array([ids + [PAD] * (width - len(ids)) for ids in captions], dtype=np.int64)
