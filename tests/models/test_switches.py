"""What a switch cuts off has no effect, and has one without the switch."""

import pytest
import torch

from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.language.modules import MODULES
from tests.helpers.toys import SIZES, toy_batch, toy_model, toy_objective


def drafted(model, batch):
    context = model.eval().drafter.prepare(batch.images)
    return teacher_force(model.drafter, context, batch.rows(), batch.words).logits


@pytest.mark.parametrize(
    ("switches", "read"),
    [
        ({}, [True, True]),
        ({"attribute_features": False}, [True, False]),
        ({"modules": "object", "memory": False}, [True, False]),
        ({"modules": "attribute", "memory": False}, [False, True]),
        ({"modules": "relation", "memory": False}, [True, False]),
    ],
)
def test_the_feature_sets_that_a_model_reads(switches, read):
    model = toy_model(False, **switches)
    batch = toy_batch(model)
    sets = [x.clone().requires_grad_() for x in batch.images[:2]]
    images = batch.images._replace(objects=sets[0], attributes=sets[1])
    drafted(model, batch._replace(images=images)).sum().backward()
    assert [x.grad is not None for x in sets] == read


def parts_of_v(model):
    """[words, modules], whether each module said anything."""
    seen = []
    model.drafter.lstm2.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0]))
    drafted(model, toy_batch(model))
    return torch.cat(seen).unflatten(1, (4, -1)).any(2)


@pytest.mark.parametrize("module", range(4), ids=MODULES)
def test_a_module_that_is_cut_off_says_nothing(module):
    model = toy_model(False)
    model.drafter.cut_off = module
    assert parts_of_v(model).all(0).tolist() == parts_of_v(model).any(0).tolist()
    assert parts_of_v(model).any(0).tolist() == [other != module for other in range(4)]


@pytest.mark.parametrize(("fusion", "speakers"), [("soft", 4), ("ones", 4), ("hard", 1)])
def test_how_many_modules_speak_at_once(fusion, speakers):
    assert set(parts_of_v(toy_model(False, fusion=fusion)).sum(1).tolist()) == {speakers}


@pytest.mark.parametrize("positions", [False, True])
def test_the_order_of_a_draft_counts_only_with_positions(positions):
    model = toy_model(deliberator={"positions": positions}).eval()
    batch = toy_batch(model)
    drafting = model.drafter.prepare(batch.images)
    logits = []
    for draft in ([4, 5, 6], [6, 4, 5]):
        context = model.prepare_deliberation(batch.images, drafting, torch.tensor([draft] * 3))
        logits.append(teacher_force(model.deliberator, context, batch.rows(), batch.words).logits)
    assert torch.allclose(*logits) != positions


@pytest.mark.parametrize("drafter", SIZES)
def test_without_dropout_a_model_in_training_predicts_as_it_is_decoded(drafter):
    model = toy_model(drafter=drafter)
    batch, objective = toy_batch(model), toy_objective("xe", model)
    decoded = objective.forward(model.eval(), batch)
    assert objective.forward(model.train(), batch) != decoded
    model.without_dropout()
    assert objective.forward(model.train(), batch) == decoded


@pytest.mark.parametrize("stage", ["xe", "scst"])
@pytest.mark.parametrize(("drafts", "distinct"), [("greedy", 1), ("sampled", 3)])
def test_the_drafts_that_a_deliberator_learns_from(stage, drafts, distinct):
    model, seen = toy_model(), set()
    prepare = model.prepare_deliberation

    def noting(images, drafting, draft):
        if model.training:
            seen.add(str(draft.tolist()))
        return prepare(images, drafting, draft)

    model.prepare_deliberation = noting
    for _ in range(3):
        toy_objective(stage, model, drafts=drafts).forward(model, toy_batch(model))
    assert len(seen) == distinct
