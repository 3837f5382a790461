"""What `runtime.device: auto` comes to, and what is said or refused before any job."""

import re
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.plan.flops import count_photos
from cvlnm.plan.site import Site
from cvlnm.plan.stages import STAGES
from cvlnm.runtime.devices import cuda_of_torch
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings import RuntimeSettings
from cvlnm.store.step import MADE_WITH
from tests.helpers.nvidia import install_nvidia_smi
from tests.helpers.planning import CONFIG, request_for

OBSTACLES = [
    ({}, None, None, r"GPU \(NVIDIA A100\).*without CUDA.*CVLNM_ENV=cuda"),
    ({"cuda": "11.4"}, "12.8", None, "driver is for CUDA 11, and torch needs CUDA 12.8. Update"),
    ({}, "12.8", "", "CUDA_VISIBLE_DEVICES='' hides it. Unset"),
    ({}, "12.8", "-1,0", "CUDA_VISIBLE_DEVICES='-1,0' hides it"),
    ({}, "12.8", "1", "CUDA_VISIBLE_DEVICES='1' hides it"),
    ({"failure": "Driver/library version mismatch"}, "12.8", None, "fails.*version mismatch"),
]


@pytest.fixture(autouse=True)
def no_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


class Command:
    def __init__(self, site, target="scores", preset="tiny.yaml", **overrides):
        request = request_for([CONFIG / preset], overrides, [target])
        request.run_at(site)
        self.steps = {step.name: step for step in request.needed()}
        networks = request.networks(request.pending())
        self.warning = " ".join(set(site.warnings(networks.values())))
        self.refusal = " ".join(set(site.refusals(networks)))

    @property
    def gpus(self):
        return STAGES["xe"].gpus(self.steps["xe"])


def test_the_build_of_torch_is_known_without_loading_it():
    assert cuda_of_torch() == torch.version.cuda


@pytest.mark.parametrize(
    ("driver", "gpus"), [(None, 0), ({"failure": "No devices were found"}, 0), ({}, 1)]
)
def test_auto_quietly_takes_what_the_machine_has(driver, gpus):
    if driver is not None:
        install_nvidia_smi(Path(), **driver)
    command = Command(Site("12.8", cores=8))
    assert (command.gpus, command.warning, command.refusal) == (gpus, "", "")
    assert command.steps["xe"].settings.runtime.device == ("cpu", "cuda")[gpus]
    insisting = Command(Site("12.8", cores=8), runtime={"device": "cuda"})
    assert ("finds no GPU" in insisting.refusal) == (not gpus)


@pytest.mark.parametrize(("driver", "torch_cuda", "visible", "message"), OBSTACLES)
def test_an_unusable_gpu_is_named(driver, torch_cuda, visible, message, monkeypatch, caplog):
    install_nvidia_smi(Path(), **driver)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    site = Site(torch_cuda, cores=8)
    auto, cpu, cuda = (Command(site, runtime={"device": x}) for x in ("auto", "cpu", "cuda"))
    assert re.search(message, auto.warning) and re.search(message, cuda.refusal)
    assert not (auto.gpus or auto.refusal or cpu.warning or cpu.refusal)
    assert not Command(site, "tags", runtime={"device": "cuda"}).refusal, "it runs no network"

    # The commands and Captioner, which ask torch.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", torch_cuda)
    monkeypatch.setattr("cvlnm.runtime.hardware.logger.handlers", [caplog.handler])
    assert not Hardware.choose(RuntimeSettings()).on_gpu
    assert re.search(message, caplog.text)
    with pytest.raises(CvlnmError, match=message):
        Hardware.choose(RuntimeSettings(device="cuda"))


def test_a_gpu_that_torch_offers_but_cannot_compute_on_is_left_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "A GPU")
    monkeypatch.setattr(torch, "ones", ones := Mock())
    assert Hardware.choose(RuntimeSettings(precision="fp32")).on_gpu
    ones.side_effect = RuntimeError("CUDA error: no kernel image is available\nSearch for it")
    assert not Hardware.choose(RuntimeSettings()).on_gpu
    with pytest.raises(CvlnmError, match=r"no kernel image is available\)\. Free it, or install"):
        Hardware.choose(RuntimeSettings(device="cuda"))


def test_more_processes_than_gpus_stay_on_the_cpu():
    install_nvidia_smi(Path(), gpus="ab")
    two, three = (Command(Site("12.8", cores=8), runtime={"processes": n}) for n in (2, 3))
    assert (two.gpus, three.gpus) == (2, 0) and "offers 2" in three.warning


@pytest.mark.parametrize(
    ("site", "runtime", "gpus", "warns"),
    [
        (Site("12.8"), {}, 0, False),
        (Site("12.8"), {"gpu_partition": "gpu"}, 1, False),
        (Site("12.8", in_cuda_environment=True), {}, 1, False),
        (Site("12.8", in_cuda_environment=True), {"device": "cpu"}, 0, False),
        (Site("12.8"), {"device": "cuda"}, 1, False),
        (Site(None), {"gpu_partition": "gpu"}, 0, True),
    ],
)
@pytest.mark.parametrize("login_node_has_a_gpu", [False, True])
def test_a_cluster_is_not_judged_by_its_login_node(
    site, runtime, gpus, warns, login_node_has_a_gpu
):
    if login_node_has_a_gpu:
        install_nvidia_smi(Path())
    command = Command(site, runtime=runtime)
    assert (command.gpus, "CVLNM_ENV=cuda" in command.warning, command.refusal) == (gpus, warns, "")


def test_weeks_on_a_cpu_are_refused_unless_the_user_insists():
    def refusal(site=None, target="scores", **overrides):
        return Command(site or Site(None, cores=8), target, "coco.yaml", **overrides).refusal

    assert re.search(r"roughly \d+ weeks.* stage detector.*runtime.device to cpu", refusal())
    assert "gpu_partition" in refusal(Site(None))
    assert not refusal(runtime={"device": "cpu"})
    assert not refusal(Site("12.8", in_cuda_environment=True))
    assert not refusal(target="tags")
    grid = {"backbone": "facebook/dinov2-small"}
    assert "stage scst" in refusal(grid=grid), "the captioner alone takes weeks"
    assert not refusal(grid=grid, xe={"epochs": 5}, scst={"epochs": 1})


def test_it_is_the_work_left_that_counts_and_not_the_preset():
    site, endless = Site(None, cores=2), {"epochs": 10**7}
    assert not Command(site, preset="config.yaml").refusal
    command = Command(site, preset="config.yaml", xe=endless)
    assert "stage xe" in command.refusal
    write_json(command.steps["xe"].folder / MADE_WITH, {})
    assert not Command(site, preset="config.yaml", xe=endless).refusal


def test_the_estimate_is_near_the_counted_operations_of_the_coco_preset():
    steps, counted = (
        Command(Site(), preset="coco.yaml").steps,
        {"features": 90, "xe": 250, "scst": 480},
    )
    estimated = {name: STAGES[name].flops(steps[name]) / 1e15 for name in counted}
    assert estimated == pytest.approx(counted, rel=0.3)  # The PFLOP of docs/speed.md.


def test_photos_are_counted_where_only_their_features_are_given():
    Path("captions.csv").write_text(
        "image,caption\n" + "".join(f"{n % 30}.jpg,a\n" for n in range(60))
    )
    Path("features.tsv").write_text("unread")
    data = {"captions": "captions.csv", "features": "features.tsv"}
    assert count_photos(Command(Site(), "xe", "own.yaml", data=data).steps["features"]) == 30
