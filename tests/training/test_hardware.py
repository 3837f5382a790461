"""Precisions and devices. The tests that need a GPU skip without one."""

from statistics import mean, stdev

import pytest
import torch

from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.passes import describe
from cvlnm.models.decoder import Images
from cvlnm.models.products import one_pass
from cvlnm.runtime.graphs import replayed
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings import RuntimeSettings
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.training.learner import Learner
from tests.helpers.gpu import needs_gpu
from tests.helpers.toy_training import CPU, PERFECT_CIDER, make_trainer
from tests.helpers.toys import SIZES, toy_batch, toy_model, toy_objective

every_drafter = pytest.mark.parametrize("drafter", SIZES)


@pytest.mark.parametrize(
    ("intel", "instructions", "tiles", "dtype"),
    [
        (False, False, False, torch.float32),
        (False, True, False, torch.bfloat16),
        (True, False, False, torch.float32),
        (True, True, False, torch.float32),
        (True, True, True, torch.bfloat16),
    ],
)
def test_auto_takes_bf16_only_where_it_is_faster(monkeypatch, intel, instructions, tiles, dtype):
    monkeypatch.setattr("cvlnm.runtime.hardware.is_intel_with_avx512", lambda: intel)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: instructions)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: tiles)
    assert Hardware.choose(RuntimeSettings(precision="auto")).dtype == dtype


def batch_on(device, model, fixed):
    batch = toy_batch(model, torch.float32)
    images = Images(*(x.to(device) for x in batch.images[:3]), fixed)
    return batch._replace(
        images=images, words=batch.words.to(device), modules=batch.modules.to(device)
    )


@every_drafter
@pytest.mark.parametrize("stage", ["xe", "scst"])
def test_fixed_shapes_never_wait_for_a_value(drafter, stage):
    """The meta device has shapes and no values, so whatever would stall a GPU raises."""
    model = toy_model(drafter=drafter).float().to("meta")
    objective, batch = toy_objective(stage, model), batch_on("meta", model, fixed=True)
    with one_pass(model, torch.bfloat16):
        computed = objective.forward(model, batch._replace(sampled=batch.words > 0))
    (computed["draft"].sum() + computed["deliberation"].sum()).backward()
    assert model.deliberator.output.weight.grad.is_meta
    beam = DecodingSettings(beam=2)
    assert describe(model, batch.images, lambda *a: beam_search(*a, beam)).final.shape == (3, 5)
    with pytest.raises((RuntimeError, NotImplementedError), match=r"(?i)meta|nonzero"):
        objective.forward(model, batch_on("meta", model, fixed=False))


def test_fixed_shapes_train_to_the_same_model(store, tmp_path):
    losses = []
    for fixed in (False, True):
        model = toy_model(False, sharpen=1, dropout=0).float()
        trainer = make_trainer(store, model=model, hardware=Hardware(CPU.device, CPU.dtype, fixed))
        losses.append(trainer.fit("XE", tmp_path / str(fixed), 5)["validation"][-1]["draft_loss"])
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


def test_bf16_reaches_the_validation_loss_of_fp32_within_the_spread_of_seeds(store, tmp_path):
    def loss(dtype, seed):
        model = toy_model(False, seed=seed, sharpen=1, dropout=0.1).float()
        trainer = make_trainer(store, model=model, hardware=Hardware(CPU.device, dtype), epochs=6)
        return trainer.fit("XE", tmp_path / f"{dtype}{seed}", 5)["validation"][-1]["draft_loss"]

    fp32, bf16 = ([loss(d, seed) for seed in range(3)] for d in (torch.float32, torch.bfloat16))
    assert 0 < abs(mean(bf16) - mean(fp32)) < stdev(fp32)


@needs_gpu
@every_drafter
@pytest.mark.parametrize("path", ["plain", "graphs", "compiled"])
def test_a_gpu_takes_the_steps_of_the_cpu(drafter, path, caplog):
    """The first step warms up, the second is recorded, and the third only replayed."""
    losses = []
    for device in map(torch.device, ("cpu", "cuda")):
        deliberates = path != "compiled" or drafter == "cvlnm"  # Which saves compiling it again.
        (model := toy_model(deliberates, drafter)).without_dropout()
        fixed, compiles = path != "plain", path == "compiled" and device.type == "cuda"
        hardware = Hardware(device, torch.float32, fixed, compiles)
        learner = Learner(model.float().to(device), toy_objective("xe", model), hardware)
        batch = batch_on(device, model, fixed)
        losses.append([learner.step(batch, rate)["loss"].item() for rate in (0.01, 0.03, 0.01, 0)])
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    assert "Could not" not in caplog.text


@needs_gpu
@pytest.mark.parametrize("graphs", [False, True])
def test_a_gpu_learns_in_bf16(store, tmp_path, graphs, caplog):
    gpu = Hardware(torch.device("cuda"), torch.bfloat16, graphs)
    model = toy_model(sharpen=1, dropout=0.1).float().cuda()
    xe = make_trainer(store, model=model, hardware=gpu, epochs=50, batch_images=3, decay=1)
    scst = make_trainer(store, "scst", model, gpu, batch_images=3, learning_rate=1e-4)
    for name, trainer in (("XE", xe), ("SCST", scst)):
        epochs = trainer.fit(name, tmp_path / name, 5)["validation"]
        assert max(epoch["CIDEr"] for epoch in epochs) == pytest.approx(PERFECT_CIDER)
    assert "Could not" not in caplog.text


@needs_gpu
def test_a_gpu_goes_on_after_a_failed_recording(caplog):
    hardware = Hardware(torch.device("cuda"), torch.float32, fixed_shapes=True)
    reading = replayed(lambda x: torch.rand_like(x) + x.sum().item(), hardware, "a sum")
    noise = replayed(torch.rand_like, hardware, "noise")
    ones = torch.ones(8, device="cuda")
    assert all(reading(ones).min() >= 8 for _ in range(3))
    assert len({noise(ones).sum().item() for _ in range(4)}) == 4
    assert [record.args[0] for record in caplog.records] == ["a sum"]
