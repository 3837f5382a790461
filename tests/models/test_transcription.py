"""The fast paths against the plain equations, in float64."""

from functools import partial

import pytest
import torch
from torch.nn import functional as F

from cvlnm.data.vocabulary import END
from cvlnm.decoding import teacher_forcing
from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import greedy
from cvlnm.models.layers import Dropout
from cvlnm.models.products import one_pass
from cvlnm.settings.decoding import DecodingSettings
from tests.helpers.toys import SIZES, gradients, toy_batch, toy_images, toy_model, toy_objective
from transcription import decoding, losses

VARIANTS = {
    **{f"{name} alone": {"drafter": name, "deliberate": False} for name in SIZES},
    **{f"{name} deliberated": {"drafter": name} for name in SIZES},
    **{
        f"{name} in both passes": {"drafter": name, "deliberator": {"with_drafter": True}}
        for name in ("cvlnm", "transformer")
    },
    "printed controller": {"controller": "printed"},
    "context of the first release": {"context": "h2"},
    "no memory": {"memory": False},
    "unscaled memory": {"scale_memory": False},
    "unrefined aoanet": {"drafter": "aoanet", "layers": 0},
    "M2": {"drafter": "transformer", "memory_slots": 5, "meshed": True},
    **{
        f"{name} module": {"modules": name, "memory": False}
        for name in ("object", "attribute", "relation")
    },
    "hard fusion": {"fusion": "hard"},
    "scaled fusion": {"fusion": "scaled"},
    "no fusion": {"fusion": "ones"},
    "lstm controller": {"controller": "lstm", "layout": False},
    "lstm controller with Z": {"controller": "lstm"},
    "attention without Z": {"layout": False},
    "printed attention without Z": {"layout": False, "controller": "printed"},
    "one feature set": {"attribute_features": False},
    "relation layers": {"relation": "transformer", "module_width": 10},
    "mean features": {"mean_features": True},
    "whole photo": {"photo_width": 7},
    "whole photo and mean features": {"photo_width": 7, "mean_features": True},
    "lstm residual": {"lstm_residual": True},
    **{
        " ".join(map(str, switches.values())): {"drafter": "att2in", "deliberator": switches}
        for switches in (
            *(
                {"attends": side, "gating": "plain", "residual": "none"}
                for side in ("image", "draft", "both")
            ),
            *(
                {"gating": kind}
                for kind in ("none", "cross-without-query", "joint", "complementary")
            ),
            *({"gating": "cross", "residual": side} for side in ("draft", "both", "none")),
            {"positions": True},
        )
    },
}
every_variant = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
both_shapes = pytest.mark.parametrize("fixed", [False, True], ids=["shrinking", "fixed"])


@pytest.fixture(autouse=True)
def repeatable_dropout(monkeypatch):
    """Scales each column by a fixed factor, so both sides must drop out in the same places."""

    def dropout(x, p, training, inplace=False):
        return x * (1 + p * torch.arange(x.shape[-1], dtype=x.dtype).cos()) if training else x

    monkeypatch.setattr(torch.nn.functional, "dropout", dropout)
    monkeypatch.setattr(Dropout, "forward", torch.nn.Dropout.forward)


@pytest.fixture(autouse=True)
def repeatable_gumbel(monkeypatch):
    """The draw follows from the logits, so both sides draw the same in any order of rows."""

    def gumbel_softmax(logits, hard):
        soft, drawn = logits.softmax(1), (1000 * logits[:, 0]).long() % 4
        return F.one_hot(drawn, 4) - soft.detach() + soft if hard else soft

    monkeypatch.setattr(F, "gumbel_softmax", gumbel_softmax)


def assert_same(model, fast_loss, plain_loss):
    torch.testing.assert_close(fast_loss, plain_loss, rtol=1e-10, atol=1e-12)
    fast = gradients(model, fast_loss)
    torch.testing.assert_close(fast, gradients(model, plain_loss), rtol=1e-8, atol=1e-11)
    assert [name for name, gradient in fast.items() if not gradient.any()] == []


def compute(objective, model, batch, precision=torch.float64):
    with one_pass(model, precision):
        computed = objective.forward(model, batch)
    return computed, objective.finish(computed, batch)["loss"]


def replaying(tokens):
    columns = iter(tokens.T)
    return lambda _: next(columns)


@every_variant
@both_shapes
@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_xe_loss_and_gradients(variant, fixed, smoothing):
    model = toy_model(**variant)
    batch = toy_batch(model, fixed=fixed)
    objective = toy_objective("xe", model, label_smoothing=smoothing, syntax_weight=0.7)
    _, loss = compute(objective, model, batch)
    assert_same(model, loss, losses.xe_loss(model, batch, objective.settings))


@pytest.mark.parametrize("drafter", SIZES)
@both_shapes
def test_scheduled_sampling(drafter, fixed, monkeypatch):
    for place in (teacher_forcing, decoding):
        monkeypatch.setattr(place, "at_random", decoding.most_likely)
    model = toy_model(drafter=drafter)
    forced, objective = toy_batch(model, fixed=fixed), toy_objective("xe", model)
    batch = forced._replace(sampled=torch.rand(forced.words.shape) < 0.5)
    _, loss = compute(objective, model, batch)
    assert loss != compute(objective, model, forced)[1]
    assert_same(model, loss, losses.xe_loss(model, batch, objective.settings))


@every_variant
@both_shapes
@pytest.mark.parametrize("baseline", ["greedy", "mean"])
def test_scst_loss_and_gradients(variant, fixed, baseline):
    model = toy_model(**variant)
    batch, objective = (
        toy_batch(model, fixed=fixed),
        toy_objective("scst", model, baseline=baseline),
    )
    computed, loss = compute(objective, model, batch)

    samples = [tokens for name, tokens in computed.items() if name.endswith("_tokens")]
    assert set((samples[0] == END).any(1).tolist()) == {True, False}, "some end, some are cut"
    expected = losses.scst_loss(
        model,
        batch.images,
        lambda image, tokens: objective.reward(image.numpy(), tokens),
        objective.usual_modules,
        objective.settings,
        [replaying(tokens) for tokens in samples],
    )
    assert_same(model, loss, expected)


@every_variant
@both_shapes
@pytest.mark.parametrize("beam", [1, 3], ids=["greedy", "beam"])
def test_captions(variant, fixed, beam):
    model, images = toy_model(**variant), toy_images((3, 1, 4, 2, 4, 3))._replace(fixed=fixed)
    search = partial(beam_search, settings=DecodingSettings(beam=beam)) if beam > 1 else greedy
    with one_pass(model, torch.float64):
        captions = describe(model, images, search)
    plain = decoding.describe(
        model, images, decoding.beam_search if beam > 1 else decoding.greedy, beam
    )
    padded = [F.pad(tokens, (0, model.max_words - tokens.shape[1])) for tokens in plain]
    assert torch.equal(captions.draft, padded[0])
    assert torch.equal(captions.final, padded[-1])


@pytest.mark.parametrize("drafter", SIZES)
@pytest.mark.parametrize("small", [0, 10**9], ids=["oneDNN", "torch"])
def test_lower_precisions_give_nearly_the_same_gradients(drafter, small, monkeypatch):
    monkeypatch.setattr("cvlnm.runtime.kernels.SMALL", small)
    flat = []
    for precision in (torch.float64, torch.float32, torch.bfloat16):
        dtype = torch.promote_types(precision, torch.float32)
        model = toy_model(False, drafter, sharpen=1).to(dtype)
        _, loss = compute(toy_objective("xe", model), model, toy_batch(model, dtype), precision)
        flat.append(torch.cat([g.flatten() for g in gradients(model, loss).values()]))
    exact, fp32, bf16 = flat
    torch.testing.assert_close(fp32, exact.float())
    assert 1e-4 < (bf16 - fp32).norm() / fp32.norm() < 0.05
