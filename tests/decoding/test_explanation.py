import pytest
import torch

from cvlnm.decoding.ensemble import Ensemble
from cvlnm.decoding.explanation import explain
from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import greedy, most_likely, roll_out
from cvlnm.language.modules import MODULES
from cvlnm.models.decoder import Images
from cvlnm.models.layers import AdditiveAttention, MultiHeadAttention
from tests.helpers.toys import FACTS, SIZES, toy_images, toy_model


def explained(model, images):
    return explain(model, images, describe(model, images, greedy))


def test_the_weights_are_those_that_each_layer_applies():
    images, query = toy_images(), torch.randn(6, 8, dtype=torch.float64)
    rows = images.rows(2)
    for layer in (AdditiveAttention(8, 8, 4), MultiHeadAttention(8, 1, project=False)):
        items = layer.double().prepare(images.objects, images.mask)
        values = rows.spread(items.values).view(6, -1, 8)
        mixed = (layer.weights(query, items, rows)[..., None] * values).sum(1)
        torch.testing.assert_close(mixed, layer(query, items, rows))


@pytest.mark.parametrize("drafter", [*SIZES, "ensemble"])
def test_each_word_has_attention_over_its_own_regions_and_draft(drafter):
    joint = Ensemble([toy_model(), toy_model(drafter="transformer", meshed=True)])
    model, images = joint if drafter == "ensemble" else toy_model(drafter=drafter), toy_images()
    captions = describe(model, images, greedy)
    for place, (count, own) in enumerate(zip((3, 1, 4), explained(model, images), strict=True)):
        for words, tokens in zip(own, captions, strict=True):
            assert " ".join(w.word for w in words) == model.vocabulary.decode(
                tokens[place].tolist()
            )
            assert [(len(w.regions), sum(w.regions)) for w in words] == [
                (count, pytest.approx(1))
            ] * len(words)
        assert all(sum(w.draft[: len(own.draft) + 2]) == pytest.approx(1) for w in own.final)
        (alone,) = explained(model, Images(*(x[place : place + 1] for x in images[:3])))
        for together, apart in zip(own.draft + own.final, alone.draft + alone.final, strict=True):
            assert together.regions == pytest.approx(apart.regions)


def test_modules_and_triplets_are_those_of_decoding():
    model, images = toy_model(deliberate=False).eval(), toy_images([4])
    with torch.no_grad():
        context = model.drafter.prepare(images)
        traces = roll_out(model.drafter, context, images.rows(), 5, most_likely).traces
    (own,) = explained(model, images)
    expected = [(MODULES[t["modules"].argmax()], FACTS[t["memory"].argmax()]) for t in traces]
    assert [(word.module, word.triplet) for word in own.draft] == expected[: len(own.draft)]
    assert own.final == own.draft
