"""What goes wrong on a GPU, injected on a CPU."""

import gc
from collections import Counter
from functools import partial
from weakref import WeakSet, ref

import pytest
import torch

from cvlnm.errors import CvlnmError
from cvlnm.models.products import Linear
from cvlnm.runtime import graphs as recording
from cvlnm.runtime.hardware import Hardware
from cvlnm.training.learner import Learner
from tests.helpers.simulated_graphs import simulated_graphs
from tests.helpers.toy_training import CPU, make_trainer
from tests.helpers.toys import toy_batch, toy_model, toy_objective
from tests.training.test_graphs import FIXED, GRAPHS, assert_identical, trained


@pytest.fixture
def recordings(monkeypatch):
    """The recordings that still hold their memory."""
    alive = WeakSet()

    class Watched(recording._Recording):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            alive.add(self)

    monkeypatch.setattr(recording, "_Recording", Watched)
    monkeypatch.setattr(recording, "_alive", WeakSet())
    with simulated_graphs():
        yield alive


def out_of_memory(*_):
    raise torch.OutOfMemoryError("CUDA out of memory")


def learner_of(hardware, stage="xe", **settings):
    model = toy_model(False, "att2in", sharpen=1).float()
    return Learner(model, toy_objective(stage, model, **settings), hardware)


def step(learner, regions=4):
    batch = toy_batch(learner.model, torch.float32, fixed=True)
    images = batch.images._make([*(x[:, :regions] for x in batch.images[:3]), True])
    return learner.step(batch._replace(images=images), 0.01)


def in_backward(learner, action):
    """Act midway, when some products have taken notes and no weight has its gradient."""

    def watch(_, __, output):
        if output.requires_grad:
            output.register_hook(lambda _: action())

    learner.model.drafter.attention.register_forward_hook(watch)


@pytest.mark.parametrize("full_for", ["a new shape", "a second recording"])
def test_a_step_that_does_not_fit_beside_graphs_goes_on_without(recordings, caplog, full_for):
    def allocate():
        if recordings and recording.is_recording() == (full_for == "a second recording"):
            out_of_memory()

    weights = []
    for hardware in (FIXED, GRAPHS):
        in_backward(learner := learner_of(hardware), allocate)
        for regions in (3, 3, 4, 4, 3):
            step(learner, regions)
        weights.append(learner.model.state_dict())
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert caplog.text.count("without: CUDA out of memory") == 1


def test_validation_takes_the_memory_of_the_training_graphs(store, tmp_path, recordings, caplog):
    def run(hardware):
        model = toy_model(False, "att2in", sharpen=1).float()
        model.drafter.output.register_forward_hook(
            lambda layer, *_: out_of_memory() if recordings and not layer.training else None
        )
        trainer = make_trainer(store, "xe", model, hardware, epochs=2, average_over=1)
        return trained(tmp_path / type(hardware).__name__, trainer)

    assert_identical(run(FIXED), run(GRAPHS))
    assert caplog.text.count("Could not run a training step") == 1


@pytest.mark.parametrize(
    ("stage", "parts", "remedy"),
    [
        ("xe", 1, "at once: 3.*xe.micro_batches to 2 or more"),
        ("scst", 2, "at once: 2.*scst.micro_batches to 3 or more"),
        ("xe", 3, "at once: 1.*Lower xe.captions_per_image"),
    ],
)
def test_a_step_that_never_fits_names_the_remedy(recordings, stage, parts, remedy):
    in_backward(learner := learner_of(GRAPHS, stage, micro_batches=parts), out_of_memory)
    with pytest.raises(CvlnmError, match=remedy):
        step(learner)


@pytest.mark.parametrize("done", ["update", "exchange"])
def test_neither_an_update_nor_an_exchange_is_repeated(recordings, monkeypatch, done):
    learner, calls = learner_of(GRAPHS), Counter()
    for _ in range(2):
        step(learner, 3)

    def failing(*_):
        calls[done] += 1
        out_of_memory()

    if done == "update":
        learner.optimiser.register_step_post_hook(failing)
    else:
        monkeypatch.setattr("cvlnm.runtime.distributed.world_size", lambda: 2)
        monkeypatch.setattr("torch.distributed.all_reduce", failing)
    with pytest.raises(CvlnmError, match="fixed_shapes" if done == "exchange" else "micro_batches"):
        step(learner, 4)
    assert calls[done] == 1


def test_a_failed_backward_pass_frees_its_activations():
    learner, inputs = learner_of(FIXED), []
    for layer in (x for x in learner.model.modules() if isinstance(x, Linear)):
        layer.register_forward_pre_hook(lambda _, x: inputs.append(ref(x[0].untyped_storage())))
    in_backward(learner, out_of_memory)
    with pytest.raises(CvlnmError):
        step(learner)
    # On a CPU, the failed pass's last tasks stay queued until the next pass.
    torch.ones((), requires_grad=True).exp().backward()
    gc.collect()
    assert inputs
    assert sum(storage() is not None for storage in inputs) == 0


class FailingKernel(torch.autograd.Function):
    @staticmethod
    def forward(_, x, in_pass):
        if in_pass == "forward":
            raise RuntimeError("Triton Error [CUDA]: device kernel image is invalid")
        return x.clone()

    @staticmethod
    def backward(*_):
        raise MemoryError("out of resource: shared memory")


@pytest.mark.parametrize("in_pass", ["forward", "backward"])
def test_a_compiled_kernel_that_fails_as_it_runs_is_done_without(monkeypatch, caplog, in_pass):
    def run(body, *arguments):
        state, hidden, *rest = body(*arguments)
        return state, FailingKernel.apply(hidden, in_pass), *rest

    monkeypatch.setattr("cvlnm.models.loop_body.compiled", partial(partial, run))
    monkeypatch.setattr("cvlnm.models.loop_body.tapping", lambda _: torch.enable_grad())
    weights = []
    for compiles in (False, True):
        learner = learner_of(Hardware(CPU.device, CPU.dtype, True, compiles))
        for _ in range(2):
            step(learner)
        weights.append(learner.model.state_dict())
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert caplog.text.count("Could not compile") == 1


def test_scst_records_one_graph_whatever_the_references_lengths(store, tmp_path, recordings):
    counts = {}
    for stage in ("xe", "scst"):
        model = toy_model(False, "att2in", sharpen=1).float()
        trainer = make_trainer(store, stage, model, GRAPHS, epochs=1, batch_images=1)
        trainer.fit(stage, tmp_path / stage, 5)
        counts[stage] = sum(map(bool, trainer._learner._step._recordings.values()))
    assert counts == {"xe": 2, "scst": 1}
