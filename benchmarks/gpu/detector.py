"""The papers' detector with random weights: its training steps, and extraction."""

import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.extraction import DETECTOR, FEATURES
from benchmarks.gpu.measuring import default_hardware, photos_per_second
from benchmarks.gpu.part import ALONE, Findings
from benchmarks.photos import ATTRIBUTES, OBJECTS, write_photos
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings import RuntimeSettings
from cvlnm.settings.vision import BranchSettings
from cvlnm.vision.detector.on_resnet import ResNetDetector
from cvlnm.vision.detector.regions import load_region_extractor
from cvlnm.vision.detector.training import BranchTrainer

TOY = {"depth": 10, "width": 8, "short_side": 96, "pooling": 4, "rois": 8, "proposals": 12}


def training(folder: Path, device: str) -> Findings:
    """Time both branches' training loops, with reading. The first half is the warm-up."""
    hardware = default_hardware(device)
    detector, images = detector_for(hardware), write_photos(folder, 12)
    settings = BranchSettings(iterations=40 if hardware.on_gpu else 4, learning_rate=1e-5)
    runtime = RuntimeSettings(device=device)
    yield {"photos_a_step": settings.batch_images, "workers": hardware.workers}
    yield ALONE
    for branch in ("object", "attribute"):
        starts = note_calls(detector, f"{branch}_losses")
        trainer = BranchTrainer(detector, folder, settings, folder / branch, runtime)
        getattr(trainer, f"train_{branch}s")(images)
        steps = [end - start for start, end in pairwise(starts[len(starts) // 2 :])]
        yield {f"{branch}_step_ms": 1000 * median(steps)}


def extraction(folder: Path, device: str) -> Findings:
    hardware = default_hardware(device)
    detector_for(hardware).save(folder)
    yield from photos_per_second(
        load_region_extractor(folder, FEATURES, hardware), folder, hardware, 96
    )


def detector_for(hardware: Hardware) -> ResNetDetector:
    torch.manual_seed(0)
    settings = DETECTOR if hardware.on_gpu else DETECTOR.model_copy(update=TOY)
    return ResNetDetector(settings, ["object"] * OBJECTS, ["attribute"] * ATTRIBUTES)


def note_calls(detector: ResNetDetector, method: str) -> list[float]:
    """Return a list that gets the time of each call. A step has ended by the next call."""
    call: Callable[..., Any] = getattr(detector, method)
    times: list[float] = []

    def noting(*arguments: Any) -> Any:
        times.append(time.perf_counter())
        return call(*arguments)

    setattr(detector, method, noting)
    return times
