"""CIDEr-D of 300 captions: ours, and pycocoevalcap's."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from pycocoevalcap.cider.cider import Cider
from torch import Tensor

from benchmarks.standard import CAPTIONS, Work
from benchmarks.timing import Rounds
from cvlnm.evaluation.token_scores import TokenScorer

IMAGES, SAMPLES = 50, 6


def reward(work: Work) -> Rounds:
    return rounds(work, TokenScorer(work.photos, work.vocabulary, count_end=True))


def plain_reward(work: Work) -> Rounds:
    return rounds(work, partial(library_reward, work))


def rounds(work: Work, score: Callable[[np.ndarray, Tensor], Tensor]) -> Rounds:
    def prepare(number: int) -> Callable[[], Tensor]:
        """Take each image's own references, and one of another image's, as its samples."""
        photos = (number * IMAGES + np.arange(IMAGES)) % len(work.photos)
        own = work.targets[photos]
        tokens = torch.cat([own, own.roll(1, 0)[:, : SAMPLES - CAPTIONS]], 1).flatten(0, 1).long()
        return partial(score, photos.repeat(SAMPLES), tokens)

    return prepare


def library_reward(work: Work, photos: np.ndarray, tokens: Tensor) -> Tensor:
    references = [list(map(" ".join, work.photos[photo].tokens)) for photo in photos]
    captions = [[work.vocabulary.decode(row)] for row in tokens.tolist()]
    _, scores = Cider().compute_score(dict(enumerate(references)), dict(enumerate(captions)))
    return torch.from_numpy(scores)
