"""The command line: `python -m benchmarks.data_sets`."""

import argparse
import hashlib
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.data_sets.formats import WRITERS, Sample, write_parquet
from cvlnm.data.photos import load_photos
from cvlnm.files.digests import file_digest
from cvlnm.files.text import write_json
from cvlnm.vision.store import FeatureStore

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"
PRESET = {
    "base": "own.yaml",
    "grid": {"backbone": "test_resnet", "pretrained": False, "image_size": 32},
    "columns": {"lines": "separate"},
    "features": {"shards": 1},
    "runtime": {"device": "cpu"},
}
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
    sizes = options.photos, GROWTH * options.photos
    rows = [measure(name, count) for name in options.formats for count in sizes]
    print(json.dumps(rows, indent=2) if options.json else pd.DataFrame(rows).round(1).to_string())


def measure(name: str, count: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        # A process of its own writes the corpus, since a child inherits its parent's peak memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), os.chdir, [folder]) as own:
            megabytes = own.submit(write_corpus, name, count).result()
        cost = run_workflow(folder)
        digests = digests_of(Path(folder, "results/store"))
    return {"format": name, "photos": count, "photos_mb": megabytes, **cost, **digests}


def write_corpus(name: str, count: int) -> float:
    generator = np.random.default_rng(0)
    noise = generator.integers(128, size=(480, 640, 3), dtype=np.uint8)
    samples = []
    for number in range(count):
        tint = generator.integers(128, size=3, dtype=np.uint8)
        pixels = np.roll(noise, number, (0, 1)) + tint
        Image.fromarray(pixels).save(photo := BytesIO(), "BMP")  # Large, and quick to decode.
        captions = [" ".join(f"w{n}" for n in generator.zipf(1.3, 10)) for _ in range(2)]
        samples.append(Sample(f"{number:06}.bmp", photo.getvalue(), captions))
    write_json(Path("preset.yaml"), PRESET | {"data": WRITERS[name](samples, Path("corpus"))})
    return sum(len(sample.photo) for sample in samples) / 1e6


def run_workflow(folder: str) -> dict[str, float]:
    """Return the CPU time of Snakemake and all its jobs, and the memory of the largest of them."""
    command = [sys.executable, "-m", "snakemake", "-s", str(SNAKEFILE), "corpus", "features"]
    command += ["--cores", "1", "--configfile", "preset.yaml"]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_mb": peak / 1e6}


def digests_of(store: Path) -> dict[str, str]:
    """Return names for the vocabulary and the features, on which all formats must agree."""
    (photos,), (index,), (vocabulary,) = (
        store.glob(f"*/*/{name}.json") for name in ("photos", "features", "vocabulary")
    )
    features, digest = FeatureStore(index), hashlib.sha256()
    for photo in load_photos(photos):
        digest.update(f"{photo.id} {photo.split}".encode())
        digest.update(features.read(photo.id, "object").tobytes())
    return {"vocabulary": file_digest(vocabulary)[:12], "features": digest.hexdigest()[:12]}


main()
