"""A language model in the training loop: graphs, resuming, and a GPU."""

import pytest
import torch

from cvlnm.data.vocabulary import Subwords
from cvlnm.runtime.hardware import Hardware
from tests.helpers.language_models import language_model, tokenizer
from tests.helpers.simulated_graphs import simulated_graphs
from tests.helpers.toy_training import CPU, PHOTOS, Killed, interfere, kill, make_trainer
from tests.training.test_graphs import FIXED, GRAPHS, SHORT, assert_identical, trained
from tests.training.test_hardware import needs_gpu

pytestmark = pytest.mark.slow
ONE_EPOCH = SHORT | {"epochs": 1}


def trainer_of(store, stage, join, hardware, **settings):
    pieces = Subwords(tokenizer(), "toy", as_written=False).seen_in(PHOTOS)
    model = language_model("gpt2" if join == "prefix" else "llama", join, vocabulary=pieces)
    return make_trainer(store, stage, model.to(hardware.device), hardware, **ONE_EPOCH | settings)


@pytest.mark.parametrize(("stage", "join"), [("xe", "cross-attention"), ("scst", "prefix")])
def test_its_step_can_be_recorded_and_replayed(store, tmp_path, caplog, stage, join):
    with simulated_graphs() as graphs:
        replayed = trained(tmp_path / "graphs", trainer_of(store, stage, join, GRAPHS))
    assert_identical(replayed, trained(tmp_path / "plain", trainer_of(store, stage, join, FIXED)))
    assert any(graph.replays for graph in graphs)
    assert "Could not" not in caplog.text


def test_a_killed_run_resumes_to_the_same_bytes(store, tmp_path):
    with pytest.raises(Killed):
        trained(tmp_path / "run", interfere(trainer_of(store, "scst", "prefix", CPU), 3, kill))
    folders = (tmp_path / "run", tmp_path / "straight")
    assert_identical(*(trained(x, trainer_of(store, "scst", "prefix", CPU)) for x in folders))


@needs_gpu
@pytest.mark.parametrize("join", ["prefix", "cross-attention"])
@pytest.mark.parametrize("stage", ["xe", "scst"])
def test_a_gpu_records_it_in_bf16(store, tmp_path, caplog, stage, join):
    gpu = Hardware(torch.device("cuda"), torch.bfloat16, fixed_shapes=True)
    record = trainer_of(store, stage, join, gpu, epochs=4).fit("run", tmp_path, 5)
    first, *_, last = (epoch["draft_loss"] for epoch in record["validation"])
    assert last < first if stage == "xe" else last != first
    assert "Could not" not in caplog.text
