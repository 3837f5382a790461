"""Captions as rows of ids."""

from collections.abc import Sequence

import numpy as np

from cvlnm.data.vocabulary import PAD


def target_rows(captions: Sequence[Sequence[int]], end: int, max_words: int) -> np.ndarray:
    """[captions, max_words + 1]: each caption, then `end`, then padding.

    A caption that is cut gets no `end`, which would teach endings such as "in a".
    """
    rows = np.full((len(captions), max_words + 1), PAD, dtype=np.int32)
    for row, caption in zip(rows, captions, strict=True):
        kept = [*caption, end] if len(caption) <= max_words else caption[:max_words]
        row[: len(kept)] = kept
    return rows
