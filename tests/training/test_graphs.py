"""Recording and replaying, with graphs that a CPU acts out."""

from functools import partial

import pytest
import torch

from cvlnm.decoding.passes import search_for
from cvlnm.decoding.several import Sampler
from cvlnm.decoding.whole_split import describe_all, sample_all
from cvlnm.errors import CvlnmError
from cvlnm.language.ngrams import NgramIdf
from cvlnm.models.products import one_pass
from cvlnm.runtime.checkpoints import read_checkpoint
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.decoding import DecodingSettings, SampleSettings
from cvlnm.training.fast_path import TOLERANCE, compare_paths
from cvlnm.training.loss_term import LossTerm
from cvlnm.training.losses import LOSSES
from tests.helpers.simulated_graphs import SimulatedGpu, simulated_graphs
from tests.helpers.toy_training import CPU, MODERN, Killed, interfere, make_trainer
from tests.helpers.toys import SIZES, toy_model

FIXED, GRAPHS = (
    kind(CPU.device, CPU.dtype, fixed_shapes=True) for kind in (Hardware, SimulatedGpu)
)
SHORT = {"epochs": 2, "batch_images": 3, "average_over": 1, "warm_up": 4, "average_share": 1}


@pytest.fixture
def graphs():
    with simulated_graphs() as captured:
        yield captured


def trained(folder, trainer):
    record = trainer.fit("run", folder, 0)
    saved = read_checkpoint(folder / "checkpoint.pt")
    return record, [*saved["model"].values(), *saved["progress"]["average"]]


def assert_identical(one, other):
    assert one[0] == other[0]
    assert all(map(torch.equal, one[1], other[1]))


@pytest.mark.parametrize(
    "drafter", [pytest.param(x, marks=[pytest.mark.slow] * (x == "transformer")) for x in SIZES]
)
@pytest.mark.parametrize("stage", ["xe", "scst"])
def test_a_step_is_one_graph_that_trains_to_the_same_bytes(store, tmp_path, graphs, stage, drafter):
    def run(hardware):
        model = toy_model(drafter == "cvlnm", drafter, sharpen=1).float()
        sampling = {"sampling_rise": 0.3, "sampling_every": 1} if stage == "xe" else {}
        trainer = make_trainer(store, stage, model, hardware, **SHORT, **sampling)
        return trained(tmp_path / type(hardware).__name__, trainer)

    assert_identical(run(GRAPHS), run(FIXED))
    assert max(graph.replays for graph in graphs) > 1
    assert all("_fused_adam_" in str([call[0] for call in graph.calls]) for graph in graphs)


@pytest.mark.parametrize("stage", ["xe", "scst"])
def test_accumulation_adamw_and_a_schedule_are_replayed(store, tmp_path, graphs, stage):
    def run(hardware):
        model = toy_model(False, "att2in", sharpen=1).float()
        trainer = make_trainer(store, stage, model, hardware, **SHORT | MODERN)
        return trained(tmp_path / type(hardware).__name__, trainer)

    assert_identical(run(GRAPHS), run(FIXED))
    updates = [x for x in graphs if "_fused_adamw_" in str([call[0] for call in x.calls])]
    assert max(graph.replays for graph in updates) > 1


def test_the_deliberators_own_step_is_one_graph(store, tmp_path, graphs):
    def run(hardware):
        model, own = toy_model(False, sharpen=1).float(), {"drafts": "sampled"}
        trainer = make_trainer(store, "deliberator", model, hardware, **SHORT, **own)
        return trained(tmp_path / type(hardware).__name__, trainer)

    assert_identical(run(GRAPHS), run(FIXED))
    assert max(graph.replays for graph in graphs) > 1
    assert all("_fused_adam_" in str([call[0] for call in graph.calls]) for graph in graphs)


@pytest.mark.parametrize("stage", ["xe", "scst"])
def test_each_replay_recalls_its_own_photos(store, tmp_path, graphs, stage):
    def run(hardware):
        model = toy_model(True, "att2in", sharpen=1, deliberator={"recalls": True}).float()
        trainer = make_trainer(store, stage, model, hardware, **SHORT)
        return trained(tmp_path / type(hardware).__name__, trainer)

    assert_identical(run(GRAPHS), run(FIXED))
    assert max(graph.replays for graph in graphs) > 1


def test_a_reward_on_the_host_lies_between_two_graphs(store, tmp_path, graphs):
    def run(hardware):
        model = toy_model(False, "att2in", sharpen=1).float()
        trainer = make_trainer(store, "scst", model, hardware, **SHORT)
        trainer.objective.reward = lambda places, tokens: tokens.sum(1) + torch.from_numpy(places)
        return trained(tmp_path / type(hardware).__name__, trainer)

    assert_identical(run(GRAPHS), run(FIXED))
    updates = ["_fused_adam_" in str([call[0] for call in graph.calls]) for graph in graphs]
    assert updates[:2] == [False, True]


@pytest.mark.parametrize("stage", ["xe", "scst"])
def test_a_killed_run_resumes_to_the_same_bytes(store, tmp_path, graphs, monkeypatch, stage):
    monkeypatch.setattr("cvlnm.training.loop.STEPS_AHEAD", 2)
    trainer = partial(make_trainer, store, stage, hardware=GRAPHS, **SHORT)
    killed = trainer()
    take_step, steps = killed._learner.step, iter(range(5, -1, -1))

    def dying(*arguments):
        if not next(steps):
            raise Killed
        return take_step(*arguments)

    killed._learner.step = dying
    with pytest.raises(Killed):
        killed.fit("run", tmp_path / "run", 0)
    assert read_checkpoint(tmp_path / "run/checkpoint.pt")["step"] == 5
    assert_identical(trained(tmp_path / "run", trainer()), trained(tmp_path / "other", trainer()))


def test_a_step_that_cannot_be_recorded_runs_without_a_graph(
    store, tmp_path, graphs, monkeypatch, caplog
):
    reading = LossTerm(
        xe=lambda passes: passes.draft.logits.mean() * passes.draft.logits.max().item()
    )
    monkeypatch.setitem(LOSSES, "reading", reading)
    trainer = partial(make_trainer, store, **SHORT, loss_weights={"reading": 0.01})
    expected = trained(tmp_path / "plain", trainer(hardware=FIXED))
    assert_identical(trained(tmp_path / "run", trainer(hardware=GRAPHS)), expected)
    assert caplog.text.count("Could not run a training step") == 1
    assert not graphs


def test_a_bad_step_is_named_though_later_ones_were_taken(store, tmp_path, graphs, monkeypatch):
    monkeypatch.setattr("cvlnm.training.learner.replayed", lambda function, *_: function)
    trainer = make_trainer(store, hardware=GRAPHS, batch_images=3)
    with pytest.raises(CvlnmError, match="step 5"):
        interfere(trainer, 5, lambda x: {"loss": x["loss"] * torch.nan}).fit("XE", tmp_path, 0)
    assert read_checkpoint(tmp_path / "checkpoint.pt")["step"] == 3


@pytest.mark.parametrize("decoding", [{"beam": 3}, {"beam": 2, "consensus": 6}], ids=str)
def test_decoding_gives_the_same_captions_and_records_no_consensus(
    store, graphs, monkeypatch, decoding
):
    monkeypatch.setattr("cvlnm.decoding.whole_split.BATCH_IMAGES", 1)
    model, captions = toy_model(sharpen=3).float(), []
    for hardware in (CPU, GRAPHS):
        trainer = make_trainer(store, model=model, hardware=hardware)
        model.idf = NgramIdf.among(trainer.targets.words, [1] * len(trainer.targets.words))
        search = search_for(model, DecodingSettings(**decoding))
        with one_pass(model, hardware.dtype):
            captions.append(describe_all(model, trainer.train, range(9), search))
    assert all(map(torch.equal, *captions))
    assert len(captions[0].final.unique(dim=0)) > 1
    assert not graphs if "consensus" in decoding else sum(x.replays for x in graphs) >= 5


@pytest.mark.parametrize(
    "settings", [{"top_k": 4, "top_p": 0.9}, {"method": "beam"}, {"method": "diverse"}], ids=str
)
def test_replayed_samples_are_the_same(store, graphs, monkeypatch, settings):
    monkeypatch.setattr("cvlnm.decoding.whole_split.BATCH_IMAGES", 3)
    model, found = toy_model(drafter="att2in", sharpen=3).float(), []
    decoding = DecodingSettings(beam=2, prefix="a", min_length=3, no_repeat=2)
    sampler = Sampler(model, decoding, SampleSettings(count=2, **settings))
    for hardware in (CPU, GRAPHS):
        with one_pass(model, hardware.dtype):
            found.append(
                list(sample_all(model, make_trainer(store, hardware=hardware).train, sampler))
            )
    torch.testing.assert_close(*found)
    assert sum(graph.replays for graph in graphs) >= 1


def test_replayed_validation_gives_the_same_scores(store, graphs, monkeypatch):
    monkeypatch.setattr("cvlnm.decoding.whole_split.BATCH_IMAGES", 1)
    scores = [make_trainer(store, hardware=hardware)._validate() for hardware in (CPU, GRAPHS)]
    assert scores[1] == pytest.approx(scores[0])
    assert len(graphs) >= 2


@pytest.mark.parametrize("is_sound", [True, False])
def test_the_preflight_notices_a_graph_that_computes_something_else(
    store, graphs, monkeypatch, is_sound
):
    calls = iter([1] * 6 if is_sound else [1, 1, 1, 1, 9])  # A graph freezes the fifth.
    term = LossTerm(xe=lambda passes: next(calls) * passes.model.drafter.output.weight.norm())
    monkeypatch.setitem(LOSSES, "mine", term)
    trainer = make_trainer(store, "xe", None, GRAPHS, loss_weights={"mine": 1})
    errors = compare_paths(trainer.model, trainer.train, trainer.targets, trainer.settings)
    assert graphs[0].replays == 2
    assert [x < TOLERANCE[torch.float32] for x in errors.values()] == [is_sound] * 2
