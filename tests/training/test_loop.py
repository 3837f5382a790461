from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cvlnm.data.vocabulary import END, PAD
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.models.batches import Targets
from cvlnm.runtime.checkpoints import read_checkpoint
from cvlnm.training.validation import greedy_cider, position_guess_accuracy
from tests.helpers.toy_training import (
    CAPTIONS,
    PERFECT_CIDER,
    Killed,
    interfere,
    kill,
    make_trainer,
)
from tests.helpers.toys import toy_model


def last_weights(folder):
    return read_checkpoint(folder / "checkpoint.pt")["model"]


@pytest.mark.parametrize("deliberate", [True, False])
def test_xe_learns_to_caption_from_the_image(store, tmp_path, deliberate):
    model = toy_model(deliberate, sharpen=1, dropout=0.1).float()
    trainer = make_trainer(store, model=model, epochs=35, batch_images=3, decay=1)
    record = trainer.fit("XE", tmp_path, 5)
    scores = [epoch["CIDEr"] for epoch in record["validation"]]
    assert record["best_epoch"] == scores.index(max(scores)) + 1
    scorer = TokenScorer(trainer.val.photos, trainer.model.vocabulary, count_end=False)
    perfect = pytest.approx(PERFECT_CIDER)
    assert greedy_cider(trainer.model, trainer.val, scorer)["CIDEr"] == max(scores) == perfect
    assert record["validation"][-1]["draft_CIDEr" if deliberate else "CIDEr"] == perfect
    assert record["validation"][-1]["module_accuracy"] == 1
    assert greedy_cider(trainer.model, trainer.val, scorer, shuffle=True)["CIDEr"] < max(scores) / 2


def test_scst_raises_the_reward_of_both_passes(store, tmp_path):
    settings = {"epochs": 12, "decay": 1, "captions_per_image": 40, "baseline": "mean"}
    make_trainer(store, "scst", **settings).fit("SCST", tmp_path, 5)
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    for name in ("draft", "deliberation"):
        rewards = [event.value for event in board.Scalars(f"train/{name}_reward")]
        assert len(rewards) == 36
        assert np.mean(rewards[-6:]) > 1.2 * np.mean(rewards[:6])


@pytest.mark.parametrize("stage", ["xe", "scst"])
def test_an_interrupted_run_ends_with_the_same_weights(store, tmp_path, stage):
    sampling = {"sampling_rise": 0.3, "sampling_every": 1} if stage == "xe" else {}
    trainer = partial(make_trainer, store, stage, patience=1, average_over=2, **sampling)
    expected = trainer().fit(stage, tmp_path / "straight", 0)
    for steps in (3, 2, 4):
        with pytest.raises(Killed):
            interfere(trainer(), steps, kill).fit(stage, tmp_path / "run", 0)
    assert trainer().fit(stage, tmp_path / "run", 0) == expected
    torch.testing.assert_close(
        last_weights(tmp_path / "run"), last_weights(tmp_path / "straight"), rtol=0, atol=0
    )


def test_the_average_is_kept_and_leaves_training_alone(store, tmp_path):
    settings = {"epochs": 4, "batch_images": 1, "captions_per_image": 1}
    make_trainer(store, **settings).fit("XE", tmp_path / "plain", 5)
    trainer, steps = make_trainer(store, **settings, average_over=1 / 3), []
    weight, optimiser = trainer.model.drafter.output.weight, trainer._learner.optimiser
    optimiser.register_step_post_hook(lambda *_: steps.append(weight.detach().clone()))
    record = trainer.fit("XE", tmp_path / "run", 5)
    torch.testing.assert_close(
        last_weights(tmp_path / "run"), last_weights(tmp_path / "plain"), rtol=0, atol=0
    )
    expected = steps[0]
    for step, trained in enumerate(steps[: 9 * record["best_epoch"]], 1):
        expected = expected + (trained - expected) / np.clip(step / 10, 1, 3)
    assert record["best_epoch"] > 1
    torch.testing.assert_close(weight.detach(), expected)


def test_more_epochs_continue_a_run_and_fewer_leave_it_alone(store, tmp_path):
    short = make_trainer(store, epochs=1).fit("XE", tmp_path / "run", 5)
    longer = interfere(make_trainer(store, epochs=2), 4, kill).fit("XE", tmp_path / "run", 5)
    assert longer["validation"][:1] == short["validation"]
    assert make_trainer(store, epochs=1).fit("XE", tmp_path / "run", 5) == short
    assert read_checkpoint(tmp_path / "run/checkpoint.pt")["step"] == 6


@pytest.mark.parametrize("factor", [torch.nan, torch.inf])
def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(store, tmp_path, factor):
    trainer = interfere(make_trainer(store), 5, lambda terms: {"loss": terms["loss"] * factor})
    with pytest.raises(CvlnmError, match=r"step 5.*not finite.*checkpoint\.pt"):
        trainer.fit("XE", tmp_path, 0)
    assert read_checkpoint(tmp_path / "checkpoint.pt")["step"] == 4
    assert all(weight.isfinite().all() for weight in last_weights(tmp_path).values())


@pytest.mark.parametrize("stage", ["xe", "scst"])
def test_real_divergence_is_reported(store, tmp_path, stage):
    with pytest.raises(CvlnmError, match="not finite"):
        make_trainer(store, stage, learning_rate=1e30, batch_images=9).fit(stage, tmp_path, 5)


def test_the_rate_warms_up_and_decays(store, tmp_path):
    make_trainer(store, learning_rate=0.04, warm_up=3, decay=0.5).fit("XE", tmp_path, 5)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("train/learning_rate")
    expected = [0.01, 0.02, 0.03, 0.04, 0.04, 0.04, 0.02, 0.02, 0.02]
    assert [event.value for event in events] == pytest.approx(expected)


def test_both_passes_start_from_the_words_frequencies():
    model = toy_model(words="ab")
    model.start_from_frequencies(torch.tensor([[4, 4, END], [4, END, PAD]]))
    for decoder in (model.drafter, model.deliberator):
        assert (11 * decoder.output.bias.exp()).tolist() == pytest.approx([1, 1, 1, 3, 4, 1])


def test_a_start_that_no_epoch_beats_is_kept(store, tmp_path, caplog):
    trainer = make_trainer(store, "scst", epochs=1, learning_rate=1e-6)
    trainer.start_competes = True
    start = deepcopy(trainer.model.state_dict())
    assert trainer.fit("SCST", tmp_path, 5)["best_epoch"] == 0
    torch.testing.assert_close(trainer.model.state_dict(), start, rtol=0, atol=0)
    assert "did not raise" in caplog.text


def test_another_reward_chooses_the_epoch_that_is_kept(store, tmp_path):
    rewards = iter([0.0, 1.0, 3.0, 2.0])
    trainer = replace(
        make_trainer(store, "scst", learning_rate=1e-6),
        start_competes=True,
        val_reward=lambda places, _: torch.full([len(places)], next(rewards)),
    )
    record = trainer.fit("SCST", tmp_path, 5)
    assert (record["best_epoch"], [x["reward"] for x in record["validation"]]) == (2, [1, 3, 2])


def test_an_epoch_gives_each_training_photo_once_with_its_own_captions(store):
    trainer = make_trainer(store)
    batches = list(trainer.targets.shuffled(trainer.train, 4, 5, (0, 0), skip=0))
    assert sorted(np.concatenate([batch.photos for batch in batches])) == list(range(9))
    for batch in batches:
        assert batch.images.mask.sum(1).tolist() == [1 + i % 4 for i in batch.photos]
        for photo, seats in zip(batch.photos, batch.words.split(2), strict=True):
            captions = [trainer.model.vocabulary.decode(words) for words in seats.tolist()]
            assert captions == [CAPTIONS[photo % 3], CAPTIONS[photo % 3] if photo % 2 else ""]


def test_the_position_guess_is_fitted_on_training_and_ignores_padding(store):
    trainer = make_trainer(store)
    rows = len(trainer.targets.words)
    modules = torch.tensor([[0, 1, 2]] * 13 + [[0, 3, 2]] * (rows - 13))
    targets = Targets(torch.tensor([[9, 9, PAD]] * rows), modules)
    assert position_guess_accuracy(trainer.train, trainer.val, targets) == 0.5
