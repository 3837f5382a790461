"""CIDEr-D between each of a few captions and each of many references, as matrix products."""

import torch
from torch import Tensor

from cvlnm.data.vocabulary import PAD
from cvlnm.language import LENGTH_SIGMA, LONGEST_NGRAM, SCALE
from cvlnm.language.ngrams import NgramIdf, ngrams


def cider_between(captions: Tensor, references: Tensor, idf: NgramIdf) -> Tensor:
    """Return [captions, references]: each one's score with each as its only reference.

    Both are padded tokens. Only the captions' n-grams can match, so only they get a column.
    """
    # One long caption of the corpus sets the width of all.
    captions, references = (x[:, : (x != PAD).sum(1).max()] for x in (captions, references))
    keys, present = ngrams(captions)
    columns, places = keys[present].unique(return_inverse=True)
    orders = torch.empty_like(columns).index_put_((places,), present.nonzero()[:, 1])
    (own, own_units), (theirs, units) = (
        _vectors(tokens, columns, orders, idf) for tokens in (captions, references)
    )
    # min(c, r) is the number of k that both reach, so clipping is a sum of products.
    cosines = sum(
        (own_units * (own > k)) @ (units * theirs * (theirs > k)).T for k in range(int(own.max()))
    )
    gaps = (captions != PAD).sum(1, keepdim=True) - (references != PAD).sum(1)
    return SCALE / LONGEST_NGRAM * cosines * (-(gaps**2) / (2 * LENGTH_SIGMA**2)).exp()


def _vectors(
    captions: Tensor, columns: Tensor, orders: Tensor, idf: NgramIdf
) -> tuple[Tensor, Tensor]:
    """Return how often each caption has each column's n-gram, and that n-gram's normed weight."""
    keys, present = ngrams(captions)
    ordered = keys.sort().values
    repeats = torch.searchsorted(ordered, keys, right=True) - torch.searchsorted(ordered, keys)
    norms = (idf.of(keys) ** 2 * repeats * present).sum(2).rsqrt().nan_to_num(posinf=0)
    places = torch.searchsorted(columns, keys).clamp(max=len(columns) - 1)
    found = (present & (columns[places] == keys)).to(norms)
    counts = norms.new_zeros(len(keys), len(columns))
    counts.scatter_add_(1, places.flatten(1), found.flatten(1))
    return counts, idf.of(columns) * norms[:, orders]
