"""Whole captions in one call, the key-value cache, and the gradient of samples."""

import pytest
import torch

from cvlnm.data.vocabulary import END, START
from cvlnm.decoding.replay import roll_out_for_gradient
from cvlnm.decoding.sampling import at_random, roll_out
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.models.products import Linear
from tests.helpers.language_models import language_model, trained_a_little
from tests.helpers.toys import gradients, in_order, toy_batch, toy_images, toy_model

both_shapes = pytest.mark.parametrize("fixed", [False, True], ids=["shrinking", "fixed"])


@pytest.fixture(params=["transformer", "gpt2 prefix lora", "llama cross-attention frozen"])
def model(request):
    if request.param == "transformer":
        return toy_model(False, "transformer")
    return trained_a_little(language_model(*request.param.split())).double()


@both_shapes
@torch.no_grad()
def test_the_cache_gives_the_logits_of_one_call(model, fixed):
    drafter, batch = model.eval().drafter, toy_batch(model, fixed=fixed)
    arguments = drafter, drafter.prepare(batch.images), batch.rows(), batch.words
    whole, cached = teacher_force(*arguments), teacher_force(*arguments, batch.words < 0)
    assert len(whole.traces) == 1 < len(cached.traces)
    torch.testing.assert_close(in_order(whole), in_order(cached))


@torch.no_grad()
def test_a_state_can_be_continued_in_two_ways_and_shares_its_cache(model):
    drafter, images = model.eval().drafter, toy_images()
    context = drafter.prepare(images)

    def after(state, *words):
        for word in words:
            state, hidden, _ = drafter.step(context, state, drafter.embed(torch.full([3], word)))
        return state, hidden

    common, _ = after(drafter.start(context, images.rows()), START, END + 1)
    assert common.select(torch.tensor([2, 0])).cache is common.cache
    for ending in ([END + 2, END + 3], [END + 4, END + 1]):
        _, alone = after(drafter.start(context, images.rows()), START, END + 1, *ending)
        torch.testing.assert_close(after(common, *ending)[1], alone)


@both_shapes
def test_samples_get_the_gradient_of_the_very_dropout_that_drew_them(model, fixed):
    images, results = toy_images()._replace(fixed=fixed), []
    for sample in (roll_out, roll_out_for_gradient):
        torch.manual_seed(0)
        context = model.drafter.prepare(images)
        drawn = sample(model.drafter, context, images.rows(3), 5, at_random)
        loss = drawn.log_probabilities @ torch.arange(9.0).double()
        results.append([drawn.tokens, drawn.log_probabilities, gradients(model, loss)])
    torch.testing.assert_close(*results)


def test_no_product_is_spent_on_padding_or_on_a_copy_of_an_image():
    model, sizes = toy_model(False, "transformer"), {}
    batch = toy_batch(model)
    for name, layer in model.drafter.named_modules():
        if isinstance(layer, Linear):
            layer.register_forward_hook(
                lambda _, x, y, name=name: sizes.update({name: y.shape[:-1]})
            )
    teacher_force(model.drafter, model.drafter.prepare(batch.images), batch.rows(), batch.words)
    regions, tokens = (int(batch.images.mask.sum()),), (int(batch.words.count_nonzero()),)
    for name, size in sizes.items():
        of_words = batch.images.mask.shape if "key_and_value" in name else tokens
        assert size == (regions if name.startswith("encoder") else of_words), name
