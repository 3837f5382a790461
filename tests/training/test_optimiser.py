"""AdamW, clipping, parts' rates, accumulation and stopping, against plain versions of them."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest
import torch

from cvlnm.data.vocabulary import PAD
from cvlnm.errors import CvlnmError
from cvlnm.runtime.checkpoints import read_checkpoint
from cvlnm.training.learner import Learner
from tests.helpers.distributed_work import scrambled
from tests.helpers.toy_training import CPU, MODERN, Killed, interfere, kill, make_trainer
from tests.helpers.toys import toy_batch, toy_model, toy_objective

EXACT = replace(CPU, dtype=torch.float64)
assert_identical = partial(torch.testing.assert_close, rtol=0, atol=0)


def learner_of(model, stage="xe", **settings):
    return Learner(model, toy_objective(stage, model, **settings), EXACT)


def gradients_of(learner):
    return {name: weight.grad for name, weight in learner.model.named_parameters()}


def test_steps_equal_adamw_written_out():
    rates = {"drafter": 0.03, "drafter.visual_modules": 0, "deliberator.output": 0.002}
    model = toy_model().eval()
    plain, batch = learner_of(deepcopy(model)), toy_batch(model)
    settings = {"learning_rate": 0.01, "weight_decay": 0.3, "clip_norm": 0.5, "part_rates": rates}
    learner, means, squares = learner_of(model, **settings), {}, {}
    for step, share in enumerate((1, 0.5), 1):
        learner.step(batch, 0.01 * share)
        plain.backpropagate(batch)
        trained = {k: w for k, w in plain.model.named_parameters() if "visual_modules" not in k}
        norm = torch.cat([weight.grad.flatten() for weight in trained.values()]).norm()
        assert norm > 0.5
        for name, weight in trained.items():
            others = 0.002 if name.startswith("deliberator.output.") else 0.01
            rate = share * (0.03 if name.startswith("drafter.") else others)
            gradient = weight.grad * 0.5 / (norm + 1e-6)
            means[name] = 0.9 * means.get(name, 0) + 0.1 * gradient
            squares[name] = 0.999 * squares.get(name, 0) + 0.001 * gradient**2
            owner = plain.model.get_submodule(name.rpartition(".")[0])
            is_vector = name.endswith(("bias", "score", "start_embedding"))
            if not (is_vector or isinstance(owner, torch.nn.LayerNorm)):
                weight.data *= 1 - 0.3 * rate
            spread = (squares[name] / (1 - 0.999**step)).sqrt() + 1e-8
            weight.data -= rate * means[name] / (1 - 0.9**step) / spread
    torch.testing.assert_close(model.state_dict(), plain.model.state_dict())


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ({"drafter.visual": 1}, "drafter has no part visual. Did you mean visual_modules"),
        ({"decoder": 1}, "the model has no part decoder"),
        ({"drafter.output.bias": 1}, "drafter.output has no part bias"),
        ({"deliberator.output": 1}, "keeps all of deliberator.output frozen"),
        ({"drafter": 0, "deliberator": 0}, "freezes the whole model"),
    ],
)
def test_a_rate_that_can_do_nothing_is_refused(rates, message):
    model = toy_model()
    model.deliberator.output.requires_grad_(False)
    with pytest.raises(CvlnmError, match=f"scst.part_rates.*{message}"):
        learner_of(model, "scst", part_rates=rates)


def test_what_the_model_froze_stays_as_it_is_in_a_part_that_learns():
    model = toy_model()
    before = deepcopy(model.drafter.output.requires_grad_(False).state_dict())
    learner_of(model, weight_decay=0.1, part_rates={"drafter": 0.1}).step(toy_batch(model), 0.1)
    assert_identical(model.drafter.output.state_dict(), before)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("stage", ["xe", "scst"])
def test_micro_batches_give_the_gradients_and_terms_of_the_whole(stage, fixed):
    model, found = toy_model(sharpen=2.5).eval(), []
    for count in (1, 2, 7):
        learner = learner_of(model, stage, micro_batches=count)
        with patch("cvlnm.training.objectives.at_random", scrambled):
            terms = learner.backpropagate(toy_batch(model, fixed=fixed))
        found.append(terms | gradients_of(learner))
    assert found[0]["deliberator.output.weight"].any()
    torch.testing.assert_close(found[1:], found[:1] * 2)


def test_scst_counts_the_very_samples_that_it_learns_from():
    learner, seen = learner_of(toy_model(), "scst", micro_batches=3), []
    finish = learner.objective.finish

    def watching(computed, batch, whole):
        shares = whole.token_shares.items()
        seen.append([(computed[f"{name}_tokens"] != PAD).sum() * share for name, share in shares])
        return finish(computed, batch, whole)

    learner.objective.finish = watching
    for _ in range(3):
        learner.backpropagate(toy_batch(learner.model))
    shares = torch.tensor(seen).view(3, 3, 2)
    assert shares.sum(1).flatten().tolist() == pytest.approx([1] * 6)
    assert not torch.equal(shares[0], shares[1])


@pytest.mark.parametrize(("stage", "schedule"), [("xe", "cosine"), ("scst", "inverse-root")])
def test_a_killed_run_ends_with_the_same_bytes(store, tmp_path, stage, schedule):
    def trainer():
        model = toy_model(stage == "xe", "att2in", sharpen=1).float()
        return make_trainer(store, stage, model, **MODERN | {"schedule": schedule, "epochs": 2})

    straight = trainer()
    expected = straight.fit(stage, tmp_path / "straight", 0)
    for calls in (4, 2):  # Each in the middle of a step.
        with pytest.raises(Killed):
            interfere(trainer(), calls, kill).fit(stage, tmp_path / "run", 0)
    resumed = trainer()
    assert resumed.fit(stage, tmp_path / "run", 0) == expected
    assert_identical(resumed.model.state_dict(), straight.model.state_dict())


def judged(store, rewards, **settings):
    """Its epochs get these validation scores."""
    model, rewards = toy_model(False, "att2in").float(), iter(rewards)
    trainer = make_trainer(store, model=model, batch_images=9, **settings)
    return replace(trainer, val_reward=lambda places, _: torch.full([len(places)], next(rewards)))


def test_a_stalled_run_stops_and_stays_stopped(store, tmp_path):
    trainer = partial(judged, store, epochs=9, stop_after=2)
    with pytest.raises(Killed):
        interfere(trainer([1.0, 0.0, 2.0, 2.0]), 5, kill).fit("XE", tmp_path, 0)
    record = trainer([1.0]).fit("XE", tmp_path, 0)
    assert (record["best_epoch"], len(record["validation"])) == (3, 5)
    assert trainer([], epochs=20).fit("XE", tmp_path, 0) == record


@pytest.mark.parametrize("average_over", [0, 2])
def test_one_run_gives_its_best_or_its_last_epoch(store, tmp_path, average_over):
    trainer = partial(judged, store, average_over=average_over, average_share=1)
    last, best = trainer([1.0, 3.0, 2.0], keep="last"), trainer([])
    assert [each.fit("XE", tmp_path, 5)["best_epoch"] for each in (last, best)] == [3, 2]
    saved = read_checkpoint(tmp_path / "checkpoint.pt")
    expected = saved["progress"].get("average") or list(saved["model"].values())
    assert_identical([weight.data for weight in last.model.parameters()], expected)
    assert_identical(best.model.state_dict(), saved["progress"]["best"]["weights"])
    assert not torch.equal(best.model.drafter.output.bias, last.model.drafter.output.bias)
