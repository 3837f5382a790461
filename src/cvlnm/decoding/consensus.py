"""Minimum Bayes risk decoding: the caption with the best expected CIDEr-D under the model."""

import torch
from torch import Tensor

from cvlnm.data.vocabulary import PAD
from cvlnm.decoding.rarity import Rarity, ngrams
from cvlnm.evaluation.cider import LENGTH_SIGMA, LONGEST_NGRAM, SCALE


def pairwise_cider(captions: Tensor, rarity: Rarity) -> Tensor:
    """[captions, captions]: each one's CIDEr-D with each as its only reference."""
    keys, present = ngrams(captions)
    distinct, ids = keys[present].unique(return_inverse=True)
    row, order, _ = present.nonzero(as_tuple=True)
    counts = rarity.weights.new_zeros(len(captions), len(distinct))
    counts.index_put_((row, ids), counts.new_ones(()), accumulate=True)
    orders = torch.empty_like(distinct).index_put_((ids,), order)
    weights = rarity.of(distinct)
    squares = counts.new_zeros(len(captions), LONGEST_NGRAM)
    squares.index_add_(1, orders, (counts * weights) ** 2)
    units = weights * squares.rsqrt().nan_to_num(posinf=0)[:, orders]
    # min(c, r) is the number of k that both reach, so clipping is a sum of products.
    reaching = (units * (counts > k) for k in range(int(counts.max())))
    cosines = sum(own @ (own * counts).T for own in reaching)
    lengths = (captions != PAD).sum(1)
    gaps = lengths[:, None] - lengths
    return SCALE / LONGEST_NGRAM * cosines * (-(gaps**2) / (2 * LENGTH_SIGMA**2)).exp()
