"""A caption's confidence: its expected CIDEr-D, if people wrote as the model samples."""

import torch
from torch import Tensor

from cvlnm.data.vocabulary import FIRST_PIECE, Subwords, Vocabulary
from cvlnm.decoding.consensus import COLD, PLAIN
from cvlnm.decoding.drawing import draw
from cvlnm.decoding.ensemble import AnyModel
from cvlnm.decoding.passes import evaluating
from cvlnm.evaluation.pairwise_cider import cider_between
from cvlnm.language import LONGEST_NGRAM
from cvlnm.language.ngrams import TOP_KEY, NgramIdf, ngrams
from cvlnm.models.decoder import Images
from cvlnm.settings.data import BYTES

USUAL, OF_A_LANGUAGE_MODEL = (48, PLAIN), (8, COLD)
"""How many samples are drawn, and how. A language model's are costly, and its plain ones stray."""
COMMON_WORDS, MOST_IDF = 5, 9.0


def confidence(model: AnyModel, images: Images, captions: Tensor) -> list[float]:
    """Return the confidence of one caption [images, max_words] of each image."""
    pairs = zip(captions, references_of(model, images), strict=True)
    return [round(expected_cider(x[None], own, model.vocabulary).item(), 3) for x, own in pairs]


def references_of(model: AnyModel, images: Images) -> Tensor:
    """Sample drafts [images, samples, max_words], before SCST if the model keeps that stage.

    Every image gets the same draws, so that they depend on neither its batch nor the run.
    """
    count, how = OF_A_LANGUAGE_MODEL if model.settings.is_pretrained else USUAL
    draws = torch.rand(count, model.max_words, generator=torch.Generator().manual_seed(0))
    with evaluating(model := model.xe_model or model):
        context, rows = model.prepare_drafting(images), images.rows()
        return torch.cat(draw(model.drafter, context, rows, draws.to(rows.places.device), how), 1)


def expected_cider(captions: Tensor, references: Tensor, vocabulary: Vocabulary) -> Tensor:
    """Return each caption's mean CIDEr-D against the references. Both are padded tokens."""
    idf = estimated_idf(torch.cat([captions, references]), vocabulary)
    return cider_between(captions, references, idf).mean(1)


def estimated_idf(captions: Tensor, vocabulary: Vocabulary) -> NgramIdf:
    """Weigh these captions' n-grams by Zipf's law, since a vocabulary lists common tokens first.

    The true weights would spell out the training captions, so most model folders lack them.
    """
    ranks = (captions - FIRST_PIECE).clamp(min=0)
    if isinstance(vocabulary, Subwords):  # Its single bytes come before its commonest pieces.
        ids = [[vocabulary.pieces[rank] for rank in row] for row in ranks.tolist()]
        ranks = (ranks.new_tensor(ids) - BYTES).clamp(min=0)
    of_tokens = torch.nn.functional.pad((ranks / COMMON_WORDS).log1p(), (0, LONGEST_NGRAM - 1))
    weights = of_tokens.unfold(1, captions.shape[1], 1).cumsum(1).clamp(max=MOST_IDF)
    keys, present = ngrams(captions)
    distinct, ids = keys[present].unique(return_inverse=True)
    own = weights.new_zeros(len(distinct) + 1).index_put_((ids,), weights[present])
    return NgramIdf(torch.cat([distinct, distinct.new_tensor([TOP_KEY])]), own)
