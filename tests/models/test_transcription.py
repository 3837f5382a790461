"""The fast paths against the plain equations, in float64."""

import pytest
import torch

from cvlnm.data.vocabulary import END
from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import greedy
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.models.products import one_pass
from cvlnm.settings.model import ScstSettings, XeSettings
from cvlnm.training import objectives
from tests.toys import PHOTOS, gradients, toy_batch, toy_images, toy_model
from transcription import losses as plain

VARIANTS = {
    "two passes": {},
    "single pass": {"deliberate": False},
    "printed controller": {"controller": "printed"},
    "no memory": {"memory": False},
    "unscaled memory": {"scale_memory": False},
}
every_variant = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)


@pytest.fixture(autouse=True)
def repeatable_dropout(monkeypatch):
    """Scales each column by a fixed factor, so both sides must drop out in the same places."""

    def dropout(x, p, training, inplace=False):
        return x * (1 + p * torch.arange(x.shape[-1]).cos()) if training else x

    monkeypatch.setattr(torch.nn.functional, "dropout", dropout)


def assert_same(model, fast_loss, plain_loss):
    torch.testing.assert_close(fast_loss, plain_loss, rtol=1e-10, atol=1e-12)
    fast = gradients(model, fast_loss)
    torch.testing.assert_close(fast, gradients(model, plain_loss), rtol=1e-8, atol=1e-11)
    assert [name for name, gradient in fast.items() if not gradient.any()] == []


@every_variant
@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_xe_loss_and_gradients(variant, smoothing):
    model, settings = toy_model(**variant), XeSettings(label_smoothing=smoothing, syntax_weight=0.7)
    batch = toy_batch(model)
    with one_pass(model, torch.float64):
        loss = objectives.CrossEntropy(settings)(model, batch)["loss"]
    assert_same(model, loss, plain.xe_loss(model, batch, settings))


@every_variant
@pytest.mark.parametrize("baseline", ["greedy", "mean"])
def test_scst_loss_and_gradients(variant, baseline, monkeypatch):
    model, settings = toy_model(**variant), ScstSettings(baseline=baseline)
    batch = toy_batch(model)
    reward = TokenScorer(PHOTOS, model.vocabulary, count_end=True)
    usual_modules = torch.arange(len(model.vocabulary)) % 4
    samples, roll_out = [], objectives.roll_out

    def recording(*arguments):
        rollout = roll_out(*arguments)
        samples.append(rollout.tokens)
        return rollout

    monkeypatch.setattr(objectives, "roll_out", recording)
    with one_pass(model, torch.float64):
        loss = objectives.SelfCritical(settings, reward, usual_modules)(model, batch)["loss"]

    assert set((samples[0] == END).any(1).tolist()) == {True, False}, "some end, some are cut"
    expected = plain.scst_loss(
        model, batch.images, samples, lambda i, t: reward(i.numpy(), t), usual_modules, settings
    )
    assert_same(model, loss, expected)


@every_variant
def test_greedy_captions(variant):
    model, images = toy_model(**variant), toy_images((3, 1, 4, 2, 4, 3))
    captions, expected = describe(model, images, greedy), plain.greedy_passes(model, images)
    assert torch.equal(captions.draft, expected[0])
    assert torch.equal(captions.final, expected[-1])


def test_bf16_gradients_point_the_same_way():
    model = toy_model(deliberate=False, sharpen=1).float()
    batch, objective = toy_batch(model, torch.float32), objectives.CrossEntropy(XeSettings())
    flat = []
    for precision in (torch.float32, torch.bfloat16):
        with one_pass(model, precision):
            loss = objective(model, batch)["loss"]
        flat.append(torch.cat([g.flatten() for g in gradients(model, loss).values()]))
    assert flat[1].dtype == torch.float32
    assert not torch.equal(*flat)
    assert torch.cosine_similarity(*flat, dim=0) > 0.999
