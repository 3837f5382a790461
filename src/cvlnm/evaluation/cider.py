"""CIDEr-D (Vedantam et al., 2015) on token ids, compiled so that SCST can afford it.

An n-gram's key is the pair of ids of the two (n-1)-grams that it covers, and its id is the rank
of that key. So n-grams are compared as single integers, exactly, whatever the vocabulary's size.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numba import njit

from cvlnm.language import LENGTH_SIGMA, LONGEST_NGRAM, SCALE


class _Rows(NamedTuple):
    """Rows of unequal length, end to end: row i is `values[starts[i] : starts[i + 1]]`."""

    values: np.ndarray
    starts: np.ndarray


class _Vectors(NamedTuple):
    """Captions' tf-idf vectors, as rows with an entry for each occurrence of an n-gram."""

    ids: np.ndarray
    starts: np.ndarray
    counts: np.ndarray  # of the entry's n-gram in its row
    norms: np.ndarray  # [rows]


class _NgramTable(NamedTuple):
    """The references' n-grams, for one n."""

    keys: np.ndarray  # [distinct n-grams], sorted
    by_prefix: np.ndarray  # where the keys of each first (n-1)-gram start
    idf: np.ndarray  # [distinct n-grams + 1]; the last serves all that no reference has
    references: _Vectors
    scratch: np.ndarray  # like `idf`; one caption's counts while it is scored, else zeros


class CiderD:
    """Scores captions against their images' references, which also give the document frequencies.

    `references[image][reference]` is a list of token ids. An end token is a word like any other.
    """

    def __init__(self, references: Sequence[Sequence[Sequence[int]]]) -> None:
        if min(map(len, references), default=0) == 0:
            raise ValueError("CIDEr-D needs at least one image, and a reference for each")
        captions = list(chain.from_iterable(references))
        lengths = np.array([len(caption) for caption in captions])
        self._image_starts = _starts([len(of_image) for of_image in references])
        self._bigram_counts = _bigram_counts(lengths)
        self._tables: list[_NgramTable] = []
        keys = _Rows(np.fromiter(chain.from_iterable(captions), np.int64), _starts(lengths))
        for _ in range(LONGEST_NGRAM):
            self._tables.append(_tabulate(keys, self._image_starts))
            keys = _pair_neighbours(_Rows(*self._tables[-1].references[:2]))

    def __call__(self, images: np.ndarray, tokens: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The score [n] of each `tokens[i, : lengths[i]]` as a caption of `images[i]`."""
        self._check_batch(images, tokens, lengths)
        lengths = lengths.astype(np.int64)
        words = tokens[np.arange(tokens.shape[1]) < lengths[:, None]]
        keys = _Rows(words.astype(np.int64), _starts(lengths))

        # One pair for each caption and each reference of its image.
        first_reference = self._image_starts[images]
        reference_counts = self._image_starts[1:][images] - first_reference
        caption = np.repeat(np.arange(len(images)), reference_counts)
        pairs = _starts(reference_counts)
        reference = first_reference[caption] + np.arange(len(caption)) - pairs[caption]

        similarity = np.zeros(len(caption))
        for table in self._tables:
            ngrams = _look_up(keys, table.keys, table.by_prefix)
            vectors = _weigh(ngrams, table.idf)
            similarity += _similarities(vectors, table, pairs, reference) / LONGEST_NGRAM
            keys = _pair_neighbours(ngrams)
        length_gap = _bigram_counts(lengths)[caption] - self._bigram_counts[reference]
        similarity *= np.exp(-(length_gap**2) / (2 * LENGTH_SIGMA**2))
        return SCALE * np.bincount(caption, similarity) / reference_counts

    def _check_batch(self, images: np.ndarray, tokens: np.ndarray, lengths: np.ndarray) -> None:
        # Compiled code does not check its indices.
        if not len(images) == len(tokens) == len(lengths):
            raise ValueError("images, tokens and lengths must have one row a caption")
        if np.any((images < 0) | (images >= len(self._image_starts) - 1)):
            raise ValueError("images must be indices into the references")
        if np.any(tokens < 0):
            raise ValueError("tokens must not be negative")
        if np.any((lengths < 0) | (lengths > tokens.shape[1])):
            raise ValueError("lengths must lie between 0 and the width of tokens")


def _starts(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _bigram_counts(lengths: np.ndarray) -> np.ndarray:
    """pycocoevalcap measures a caption's length in bigrams."""
    return np.maximum(lengths - 1, 0)


@njit(cache=True)
def _pair_neighbours(ngrams: _Rows) -> _Rows:
    """Return the keys of the n-grams that are one word longer than those with these ids."""
    ids, starts = ngrams
    keys, key_starts, count = np.empty(len(ids), np.int64), np.zeros_like(starts), 0
    for row in range(len(starts) - 1):
        for place in range(starts[row] + 1, starts[row + 1]):
            keys[count] = np.int64(ids[place - 1]) << 32 | ids[place]
            count += 1
        key_starts[row + 1] = count
    return _Rows(keys[:count], key_starts)


def _tabulate(keys: _Rows, image_starts: np.ndarray) -> _NgramTable:
    distinct, ids = np.unique(keys.values, return_inverse=True)
    references = _Rows(ids.astype(np.int32), keys.starts)
    by_image = _Rows(references.values, references.starts[image_starts])
    frequencies = np.append(_document_frequencies(by_image, len(distinct)), 1)
    idf = np.log((len(image_starts) - 1) / frequencies)
    by_prefix, scratch = _starts(np.bincount(distinct >> 32)), np.zeros(len(idf), np.int32)
    return _NgramTable(distinct, by_prefix, idf, _weigh(references, idf), scratch)


@njit(cache=True)
def _look_up(ngrams: _Rows, known: np.ndarray, by_prefix: np.ndarray) -> _Rows:
    """The ids of n-grams. Unknown ones get new ids, since their repeats count in the norm."""
    keys, starts = ngrams
    ids = np.empty(len(keys), np.int32)
    for row in range(len(starts) - 1):
        for place in range(starts[row], starts[row + 1]):
            key, rank, count = keys[place], 0, 0
            prefix = key >> 32
            if prefix < len(by_prefix) - 1:
                rank, count = by_prefix[prefix], by_prefix[prefix + 1] - by_prefix[prefix]
            while count > 1:  # Bisects without a branch, and without searchsorted's slice.
                half = count >> 1
                rank += half * (known[rank + half] <= key)
                count -= half
            if count == 0 or known[rank] != key:
                first = starts[row]
                while keys[first] != key:
                    first += 1
                rank = len(known) + first
            ids[place] = rank
    return _Rows(ids, starts)


@njit(cache=True)
def _document_frequencies(documents: _Rows, ngram_count: int) -> np.ndarray:
    frequencies = np.zeros(ngram_count, np.int64)
    last_seen_in = np.full(ngram_count, -1)
    for document in range(len(documents.starts) - 1):
        for ngram in documents.values[documents.starts[document] : documents.starts[document + 1]]:
            frequencies[ngram] += last_seen_in[ngram] != document
            last_seen_in[ngram] = document
    return frequencies


@njit(cache=True)
def _weigh(ngrams: _Rows, idf: np.ndarray) -> _Vectors:
    ids, starts = ngrams
    counts, norms = np.zeros(len(ids), np.int32), np.zeros(len(starts) - 1)
    for row in range(len(norms)):
        for place in range(starts[row], starts[row + 1]):
            count = 0
            for other in range(starts[row], starts[row + 1]):
                count += ids[other] == ids[place]
            counts[place] = count
            norms[row] += count * idf[min(ids[place], len(idf) - 1)] ** 2
    return _Vectors(ids, starts, counts, np.sqrt(norms))


@njit(cache=True)
def _similarities(
    ours: _Vectors, table: _NgramTable, pairs: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """`sum(min(c, r) * r)` over the norms, for each pair. Caption i's start at `pairs[i]`."""
    _, _, idf, (their_ids, their_starts, their_counts, their_norms), in_caption = table
    ids, starts, counts, norms = ours
    cosines, unknown = np.zeros(pairs[-1]), len(idf) - 1
    for caption in range(len(norms)):
        for place in range(starts[caption], starts[caption + 1]):
            in_caption[min(ids[place], unknown)] = counts[place]
        for pair in range(pairs[caption], pairs[caption + 1]):
            other, product = reference[pair], 0.0
            # Visiting each occurrence in the reference multiplies by r.
            for place in range(their_starts[other], their_starts[other + 1]):
                ngram = their_ids[place]
                product += min(in_caption[ngram], their_counts[place]) * idf[ngram] ** 2
            if product:
                cosines[pair] = product / (norms[caption] * their_norms[other])
        for place in range(starts[caption], starts[caption + 1]):
            in_caption[min(ids[place], unknown)] = 0
    return cosines
