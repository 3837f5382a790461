"""The captioner's steps, grid features and reading."""

import gc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from benchmarks import captioner
from benchmarks.gpu.measuring import default_hardware, photos_per_second
from benchmarks.gpu.part import ALONE, Findings
from benchmarks.reading import feature_rates, photo_rates
from benchmarks.standard import Work
from benchmarks.timing import Rounds, seconds_of
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings import RuntimeSettings
from cvlnm.settings.vision import GridSettings

WARM_UP_ROUNDS = 3


def step(_: Path, device: str, work: str, model: str, photos: int) -> Findings:
    """Time a step under the defaults, and then with `runtime.fixed_shapes` set the other way."""
    start: Callable[[Work], Rounds] = getattr(captioner, work)
    hardware = default_hardware(device)
    standard = Work(model, None, hardware, photos, toy=not hardware.on_gpu)
    count = 1 if standard.toy else 4 if work == "beam" else 8
    rounds = start(standard)
    warm_up = [seconds_of(rounds(0))[0] for _ in range(1 if standard.toy else WARM_UP_ROUNDS)]
    yield {"path": f"{hardware}, {hardware.path}", "warm_up_seconds": sum(warm_up)}
    torch.cuda.empty_cache()  # The other parts need the room.
    yield ALONE
    yield from measure(rounds, count)

    del rounds
    gc.collect()
    other = Hardware.choose(RuntimeSettings(device=device, fixed_shapes=not hardware.fixed_shapes))
    prefix = "fixed_shapes_" if other.fixed_shapes else "no_graphs_"
    for found in measure(start(replace(standard, hardware=other)), count):
        yield {prefix + name: value for name, value in found.items()}


def measure(rounds: Rounds, count: int) -> Findings:
    _, *times = (1000 * seconds_of(rounds(number))[0] for number in range(1 + count))
    yield {"ms": median(times), "range_ms": [min(times), max(times)]}
    yield {"kernels": count_kernels(rounds(1))}


def count_kernels(call: Callable[[], object]) -> int:
    """Count a call's GPU kernels or, on a CPU, its operators."""
    device = "CUDA" if torch.cuda.is_initialized() else "CPU"
    with profile(activities=[getattr(ProfilerActivity, device)], acc_events=True) as profiler:
        seconds_of(call)  # Which waits for a GPU.
    kind = getattr(DeviceType, device)
    return sum(x.device_type == kind and not x.is_user_annotation for x in profiler.events())


def grid(folder: Path, device: str) -> Findings:
    """Time grid extraction from JPEG files to a ResNet-50's cells."""
    from cvlnm.vision.grid import GridExtractor, store_backbone

    hardware = default_hardware(device)
    name = "resnet50" if hardware.on_gpu else "test_resnet"
    (backbone := folder / "backbone").mkdir()
    store_backbone(GridSettings(backbone=name, pretrained=False), None, backbone)
    yield from photos_per_second(GridExtractor.load(backbone, hardware), folder, hardware, 384)


def reading(_: Path, device: str) -> Findings:
    hardware = replace(default_hardware(device), fixed_shapes=True)
    yield ALONE
    yield {"features": list(feature_rates(hardware, *((600, 24) if hardware.on_gpu else (20, 1))))}
    yield {"photos": list(photo_rates(48 if hardware.on_gpu else 2))}
