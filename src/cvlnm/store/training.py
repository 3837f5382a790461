"""The frame around a training's script: its folder of checkpoints, and its processes.

Snakemake does not know that folder, so it never empties it. The folder is named by the content of
the inputs, so an upstream step that runs again to the same result costs no training.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from cvlnm.data.boxes import BoxSet
from cvlnm.data.names import names_in
from cvlnm.files.digests import file_digest, fingerprint
from cvlnm.files.locks import locked
from cvlnm.files.text import read_json, write_json
from cvlnm.runtime.process import performing
from cvlnm.store.feature_reuse import extraction_of
from cvlnm.store.job import Job, run_step
from cvlnm.store.redos import Redos
from cvlnm.store.sources import user_files
from cvlnm.store.step import CHECKPOINTS, RUN_POINTER, Step
from cvlnm.store.tensorboard import link_logs
from cvlnm.vision.store import read_index

AFTER_TRAINING = ("keep", "keep_xe_model")
"""These only choose what is stored. A checkpoint has both the best and the last epoch."""
CLASS_TOKEN = f"-{fingerprint(True)}"
"""Ends the name of a run on features with a class token, which their identity does not show."""

type Fit = Callable[[Job, Path], None]
"""What each training process does, given the folder of checkpoints."""

logger = logging.getLogger(__name__)


def run_detector_training(fit: Fit, snakemake: Any) -> None:
    run_step(lambda job: _train(fit, job, detector_run_folder(job)), snakemake)


def run_captioner_training(fit: Fit, snakemake: Any) -> None:
    """`fit` confirms the user's files once it has read them, so they may then be edited."""

    def train(job: Job) -> None:
        _train(fit, job, captioner_run_folder(job.step, vars(job.input)))

    run_step(train, snakemake, watches_sources=False)


def detector_run_folder(job: Job) -> Path:
    start = getattr(job.input, "detector", None) or job.sources.get("weights")
    maps = job.input.maps and extraction_of(job.step.upstream["maps"])
    folder = run_folder(job.step, job.input.boxes, *filter(None, [start, maps]))
    files = sorted(image.file for image in BoxSet.load(job.input.boxes).train)
    photos = user_files(job.sources["visual_genome_images"], files).digest
    if not (first := folder / "photos.json").exists():  # Only other photos get another folder.
        write_json(first, photos)
    return folder if read_json(first) == photos else folder.with_name(f"{folder.name}-{photos}")


def captioner_run_folder(step: Step, inputs: dict[str, Any]) -> Path:
    """Features count by their recipe, since a GPU extracts a lost shard to other bytes."""
    files, store = dict(sorted(inputs.items())), step.upstream["features"]
    files.pop("downloads", None)  # A reward's may be all of COCO, and its sources name them.
    extractor = read_index(files.pop("features")).extractor
    features = fingerprint(extractor, fingerprint(*store.recipe, store.digests, store.redone_at))
    choices, section = dict(step.choices), "scst" if step.name == "scst" else "xe"
    if kept := {k: x for k, x in choices.pop(section, {}).items() if k not in AFTER_TRAINING}:
        choices[section] = kept
    read = features, *filter(None, files.values()), *step.digests.values()
    run = run_folder(replace(step, choices=choices), *read)
    backbone = store.upstream.get("extractor")
    has_class_token = backbone and backbone.choices.get("grid", {}).get("class_token")
    return run.with_name(run.name + CLASS_TOKEN) if has_class_token else run


def run_folder(step: Step, *inputs: Path | str) -> Path:
    """Return where the checkpoints go of a training on these files. A text stands for itself."""
    contents = [digest for given in inputs for digest in _digests(given)]
    runs = step.store / CHECKPOINTS
    # A redo outlives an upstream rerun too, or the run that it replaced would come back.
    latest = runs / f"{step.name}-{fingerprint(*step.recipe, contents)}.redone"
    if time := step.redone_at:
        write_json(latest, time)
    elif latest.exists() and read_json(latest) in Redos(step.store).times:  # Or it was undone.
        time = read_json(latest)
    return runs / f"{step.name}-{fingerprint(*step.recipe, time, contents)}"


def _digests(given: Path | str) -> list[str]:
    if isinstance(given, str):
        return [given]
    return [file_digest(given / name) for name in (names_in(given) if given.is_dir() else ["."])]


def _train(fit: Fit, job: Job, folder: Path) -> None:
    runtime = job.settings.runtime
    logger.info("Checkpoints are in %s", folder)
    refusal = f"Another process trains in {folder}. Wait for it to end, or stop it."
    # One command may ask for several lengths of a run. Those take turns.
    turn = Path(job.params.step).with_name(f"{folder.name}.turn")
    with FileLock(turn), locked(folder / "run.lock", refusal):
        write_json(job.step.folder / RUN_POINTER, folder.name)
        link_logs(job.step.store, job.settings.dataset)
        if runtime.processes == 1:
            return fit(job, folder)
        from cvlnm.runtime.launcher import launch

        work = partial(_fit_in_process, fit, job, folder)
        return launch(work, runtime.processes, on_gpus=runtime.device == "cuda")


def _fit_in_process(fit: Fit, job: Job, folder: Path) -> None:
    from cvlnm.runtime.distributed import is_main, world_size

    with performing(job.log, max(1, job.threads // world_size()), quiet=not is_main()):
        fit(job, folder)
