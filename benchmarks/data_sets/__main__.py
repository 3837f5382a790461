"""The command line: `python -m benchmarks.data_sets`."""

import argparse
import hashlib
import json
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from cvlnm.command.request import Request
from PIL import Image

from benchmarks.data_sets.formats import WRITERS, Sample, write_parquet
from benchmarks.data_sets.jobs import run_step, run_to_features
from cvlnm.data.photos import load_photos
from cvlnm.files.digests import file_digest
from cvlnm.files.text import write_json
from cvlnm.settings.vision import GridSettings
from cvlnm.vision.grid import store_backbone
from cvlnm.vision.store import FeatureStore

CONFIG = Path(__file__).parents[2] / "config"
GROWTH = 10
ROW_GROUP = 100


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.data_sets", description="See docs/own-data.md."
    )
    parser.add_argument("--photos", type=int, default=100, help="in the smaller corpus")
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    options = parser.parse_args()
    WRITERS["parquet"] = partial(write_parquet, row_group=min(ROW_GROUP, options.photos))
    with tempfile.TemporaryDirectory() as folder:
        backbone = small_backbone(Path(folder))
        sizes = options.photos, GROWTH * options.photos
        rows = [measure(name, count, backbone) for name in options.formats for count in sizes]
    print(json.dumps(rows, indent=2) if options.json else pd.DataFrame(rows).round(1).to_string())


def small_backbone(folder: Path) -> str:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # A pool of threads does not survive a fork.
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained(own := folder / "backbone")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(own)
    # Its imports are paid for once, and not by each measured process.
    store_backbone(GridSettings(backbone=str(own)), own, folder / "stored")
    return str(own)


def measure(name: str, count: int, backbone: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        megabytes = in_own_process(write_corpus, folder, name, count, backbone)
        cost = in_own_process(read_corpus, folder)
    return {"format": name, "photos": count, "photos_mb": megabytes, **cost}


def in_own_process[T](work: Callable[..., T], folder: str, *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), os.chdir, [folder]) as pool:
        return pool.submit(work, *arguments).result()


def write_corpus(name: str, count: int, backbone: str) -> float:
    generator = np.random.default_rng(0)
    noise = generator.integers(128, size=(480, 640, 3), dtype=np.uint8)
    samples = []
    for number in range(count):
        tint = generator.integers(128, size=3, dtype=np.uint8)
        pixels = np.roll(noise, number, (0, 1)) + tint
        Image.fromarray(pixels).save(photo := BytesIO(), "BMP")  # Large, and quick to decode.
        captions = [" ".join(f"w{n}" for n in generator.zipf(1.3, 10)) for _ in range(2)]
        samples.append(Sample(f"{number:06}.bmp", photo.getvalue(), captions))
    data = WRITERS[name](samples, Path("corpus"))
    preset = {"base": "own.yaml", "data": data, "grid": {"backbone": backbone}}
    write_json(Path("preset.yaml"), preset | {"runtime": {"device": "cpu"}})
    return sum(len(sample.photo) for sample in samples) / 1e6


def read_corpus() -> dict[str, Any]:
    """Plan the command, read the captions, extract the features, and return cost and digests."""
    start, request = time.process_time(), Request(CONFIG, [Path("preset.yaml")], {})
    request.ask(["corpus", "features"])
    features, _ = run_to_features(request)
    run_step(request, corpus := request.plans["cvlnm"]["corpus"])
    seconds, status = time.process_time() - start, Path("/proc/self/status").read_text()
    store, digest = FeatureStore(features.file("features")), hashlib.sha256()
    for photo in load_photos(features.upstream["photos"].file("photos")):
        digest.update(
            f"{photo.id} {photo.split}".encode() + store.read(photo.id, "object").tobytes()
        )
    return {
        "cpu_seconds": seconds,
        "peak_mb": int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6,
        "vocabulary": file_digest(corpus.file("vocabulary"))[:12],
        "features": digest.hexdigest()[:12],
    }


main()
