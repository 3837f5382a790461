from functools import partial
from itertools import product

import pytest
import torch

from cvlnm.data.vocabulary import END, PAD, START, UNK
from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import at_random, greedy, roll_out
from cvlnm.models.decoder import Images
from cvlnm.settings.decoding import DecodingSettings
from tests.helpers.toys import toy_images, toy_model
from transcription import decoding as plain


def beam(width, length_penalty=0.0):
    return partial(
        beam_search, settings=DecodingSettings(beam=width, length_penalty=length_penalty)
    )


def sample(decoder, context, rows, max_words):
    return roll_out(decoder, context, rows, max_words, at_random).tokens


def one_image(images, i, regions=None):
    return Images(*(x[i : i + 1, :regions] for x in images[:3]))


def every_caption(model):
    words, limit = range(END + 1, len(model.vocabulary)), model.max_words
    captions = (c for length in range(1, limit + 1) for c in product(words, repeat=length))
    return torch.tensor([[*caption, END, *[PAD] * limit][:limit] for caption in captions])


def most_probable(decoder, captions, length_penalty):
    log_p = plain.follow(decoder, captions)[0].log_softmax(2).gather(2, captions[..., None])[..., 0]
    present = captions != PAD
    return captions[((log_p * present).sum(1) / present.sum(1) ** length_penalty).argmax()]


@pytest.mark.parametrize("length_penalty", [0.0, 0.8, 2.0])
@torch.no_grad()
def test_a_wide_beam_equals_exhaustive_search(length_penalty):
    beats_greedy = 0
    for seed in range(4):
        model = toy_model(words="abc", max_words=4, seed=seed, sharpen=3.5)
        images, captions = toy_images(seed=seed), every_caption(model)
        found = describe(model, images, beam(4**4, length_penalty))
        for i, (draft, final) in enumerate(zip(*found, strict=True)):
            drafter = plain.drafter_of(model, one_image(images, i), len(captions), False)
            assert torch.equal(draft, most_probable(drafter, captions, length_penalty))
            deliberator = plain.deliberator_of(model, drafter, draft[None])
            assert torch.equal(final, most_probable(deliberator, captions, length_penalty))
        beats_greedy += not torch.equal(found.draft, describe(model, images, greedy).draft)
    assert beats_greedy, "otherwise greedy decoding would pass this test"


@pytest.mark.parametrize("seed", range(3))
def test_a_beam_of_one_is_greedy(seed):
    model, images = toy_model(seed=seed), toy_images((3, 1, 4, 2, 2), seed)
    torch.testing.assert_close(describe(model, images, beam(1)), describe(model, images, greedy))


@pytest.mark.parametrize("search", [greedy, beam(3, 1.0)], ids=["greedy", "beam"])
def test_a_caption_does_not_depend_on_its_batch(search):
    counts = (1, 9, 4, 2)
    model, images = toy_model(sharpen=3).float(), toy_images(counts, dtype=torch.float32)
    images.objects[0] = images.attributes[0] = 0  # A blank photo beside a busy one.
    together = describe(model, images, search).final
    assert len(together.unique(dim=0)) > 1
    for i, count in enumerate(counts):
        alone = one_image(images, i, count)
        assert torch.equal(describe(model, alone, search).final[0], together[i])


@pytest.mark.parametrize("search", [greedy, sample, beam(3), beam(50)])
def test_no_special_token_or_empty_caption_is_emitted(search):
    model = toy_model()
    for decoder in (model.drafter, model.deliberator):
        decoder.output.bias.data[[PAD, START, UNK]] = 60.0
        decoder.output.bias.data[END] = 30.0
    for tokens in describe(model, toy_images(), search):
        assert (tokens[:, 0] > END).all()
        assert tokens[:, 1:].tolist() == [[END, PAD, PAD, PAD]] * 3


def test_the_end_token_gets_a_gradient_and_padding_does_not():
    model = toy_model()
    words = iter([END + 1, END])
    images = toy_images([3])
    context = model.drafter.prepare(images)
    rollout = roll_out(
        model.drafter, context, images.rows(), 3, lambda _: torch.tensor([next(words)])
    )
    assert rollout.tokens.tolist() == [[END + 1, END, PAD]]
    assert rollout.words.tolist() == [END + 1, END]
    rollout.log_probabilities.sum().backward()
    assert model.drafter.output.bias.grad[END] > 0
    assert model.drafter.output.bias.grad[PAD] == 0


def test_samples_follow_their_distribution():
    torch.manual_seed(0)
    probabilities = torch.tensor([0, 0, 0, 0.1, 0, 0.6, 0.3, 0])
    shares = at_random(probabilities.log().expand(20_000, -1)).bincount(minlength=8) / 20_000
    torch.testing.assert_close(shares, probabilities, atol=0.01, rtol=0)
    assert not shares[probabilities == 0].any()
