"""Captions as rows of ids."""

from collections.abc import Sequence

import numpy as np

from cvlnm.data.photos import Photo
from cvlnm.data.vocabulary import PAD, Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.settings.data import PAPERS_CUT, CorpusSettings

MOST_TOKENS = 512
"""Every caption gets a row as long as the longest, so one essay would fill the memory."""


def counted_photos(photos: Sequence[Photo], settings: CorpusSettings) -> list[Photo]:
    """Return the photos whose captions make the vocabulary."""
    return [photo for photo in photos if settings.count_in in ("all", photo.split)]


def max_words_of(photos: Sequence[Photo], vocabulary: Vocabulary, settings: CorpusSettings) -> int:
    """Return `max_words`, or else one that cuts no training caption, and at least the papers'."""
    if settings.max_words:
        return settings.max_words
    train = (photo for photo in photos if photo.split == "train")
    length, file = max((len(ids), x.file) for x in train for ids in vocabulary.reference_ids(x))
    if length > MOST_TOKENS:
        raise CvlnmError(
            f"data.captions: a caption of {file} has {length:,} words or pieces, and the limit is "
            f"{MOST_TOKENS}. Shorten it, or set corpus.max_words to the length that is to be kept."
        )
    return max(length, PAPERS_CUT)


def target_rows(captions: Sequence[Sequence[int]], end: int, max_words: int) -> np.ndarray:
    """[captions, max_words + 1]: each caption, then `end`, then padding.

    A caption that is cut gets no `end`, which would teach endings such as "in a".
    """
    rows = np.full((len(captions), max_words + 1), PAD, dtype=np.int32)
    for row, caption in zip(rows, captions, strict=True):
        kept = [*caption, end] if len(caption) <= max_words else caption[:max_words]
        row[: len(kept)] = kept
    return rows
