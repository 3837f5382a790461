"""Compiled loops, and activations in bf16, as a GPU has them by default."""

from functools import cache

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from cvlnm.models import loop_body
from cvlnm.models.products import one_pass
from cvlnm.runtime.hardware import Hardware
from cvlnm.training.learner import Learner
from tests.helpers.toys import toy_batch, toy_model, toy_objective
from tests.models.test_transcription import (
    VARIANTS,
    assert_same,
    compute,
    repeatable_dropout,  # noqa: F401
    replaying,
)
from transcription import losses

slow = pytest.mark.slow


def compile_with(monkeypatch, backend):
    def compiled(body):
        return torch.compile(body, fullgraph=True, dynamic=False, backend=backend)

    torch._dynamo.reset()
    if backend != "inductor":
        monkeypatch.setattr(loop_body, "compiled", cache(compiled))


@pytest.mark.parametrize(
    ("variant", "stage", "backend"),
    [
        ("updown alone", "scst", "aot_eager"),
        pytest.param("att2in alone", "xe", "aot_eager", marks=slow),
        pytest.param("aoanet alone", "xe", "aot_eager", marks=slow),
        pytest.param("cvlnm deliberated", "xe", "inductor", marks=slow),
        pytest.param("cvlnm deliberated", "scst", "inductor", marks=slow),
    ],
)
def test_a_compiled_step_equals_the_transcription(monkeypatch, variant, stage, backend):
    """`aot_eager` traces and differentiates as inductor does, and only generates no kernels."""
    compile_with(monkeypatch, backend)
    model = toy_model(**VARIANTS[variant])
    batch, objective = toy_batch(model, fixed=True), toy_objective(stage, model)
    # inductor mistakes a type in the CPU's fused attention in float64.
    with loop_body.compiling(True), sdpa_kernel(SDPBackend.MATH):
        computed, loss = compute(objective, model, batch)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"]
    if stage == "xe":
        return assert_same(model, loss, losses.xe_loss(model, batch, objective.settings))
    expected = losses.scst_loss(
        model,
        batch.images,
        lambda image, tokens: objective.reward(image.numpy(), tokens),
        objective.usual_modules,
        objective.settings,
        [replaying(tokens) for name, tokens in computed.items() if name.endswith("_tokens")],
    )
    return assert_same(model, loss, expected)


def test_a_step_that_cannot_be_compiled_runs_as_written(monkeypatch, caplog):
    def without_compiler(*_):
        raise RuntimeError("no C compiler")

    compile_with(monkeypatch, without_compiler)
    weights = []
    for compiles in (False, True):
        model = toy_model(False, "att2in")
        hardware = Hardware(torch.device("cpu"), torch.float64, True, compiles)
        learner = Learner(model, toy_objective("xe", model), hardware)
        for _ in range(2):
            learner.step(toy_batch(model, fixed=True), 0.01)
        weights.append(model.state_dict())
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert caplog.text.count("Could not compile") == 1


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_activations_in_bf16_give_nearly_the_same_gradients(monkeypatch, variant):
    monkeypatch.setattr("cvlnm.models.products.narrows", lambda _: True)
    monkeypatch.setattr("cvlnm.training.objectives.draft_to_revise", lambda _, x, __: x.words[::3])
    model, flat = toy_model(**variant, sharpen=1).float().eval(), []
    batch = toy_batch(model, torch.float32, fixed=True)
    for precision in (torch.float32, torch.bfloat16):
        _, loss = compute(toy_objective("xe", model), model, batch, precision)
        assert loss.dtype == torch.float32
        loss.backward()
        flat.append(torch.cat([w.grad.flatten() for w in model.parameters() if w.grad is not None]))
        model.zero_grad()
    limit = 0.5 if variant.get("fusion") == "hard" else 0.1  # Rounding can change its choice.
    assert 1e-4 < (flat[1] - flat[0]).norm() / flat[0].norm() < limit
    with one_pass(model, torch.bfloat16):
        context = model.drafter.prepare(batch.images)
        state = model.drafter.start(context, batch.rows())
        _, hidden, _ = model.drafter.step(context, state, model.drafter.embed(batch.words[:, 0]))
    assert hidden.dtype == torch.bfloat16


@slow
def test_micro_batches_and_a_frozen_part_compile(monkeypatch):
    compile_with(monkeypatch, "aot_eager")
    settings, found = {"micro_batches": 3, "part_rates": {"drafter.output": 0}}, []
    for compiles in (False, True):
        model = toy_model(False, "att2in", dropout=0)
        hardware = Hardware(torch.device("cpu"), torch.float64, True, compiles)
        learner = Learner(model, toy_objective("scst", model, **settings), hardware)
        terms = learner.step(toy_batch(model, fixed=True), 0.01)
        found.append(terms | model.state_dict())
        assert learner.compiles == compiles
    torch.testing.assert_close(*found)
