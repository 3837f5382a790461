"""SIGKILL for Snakemake and all its jobs, and then the same command again."""

import hashlib
import os
import random
import shutil
import signal
import time
from contextlib import suppress

import pytest

from cvlnm.runtime.checkpoints import read_checkpoint

EVERY_STEP = "runtime={checkpoint_minutes: 0}"
TRAININGS = ("object_branch", "detector", "xe", "scst")
SAMPLING = "sampling_rise: 0.25, sampling_every: 1"
LONGER = [
    "object_branch={iterations: 200, decay_at: 20}",
    "attribute_branch={iterations: 200, decay_at: 20}",
    f"xe={{epochs: 12, patience: 1, {SAMPLING}}}",
    "scst={epochs: 20}",
]


def forget(workspace, *trainings):
    store = workspace.folder / "results/store"
    for name in trainings:
        for folder in (store / name, *store.glob(f"checkpoints/{name}-*")):
            shutil.rmtree(folder)


def weights(workspace):
    """Digests of each training's best weights, and of its last ones."""
    store = workspace.folder / "results/store"
    found = {file: file.read_bytes() for file in store.glob("*/*/*/weights.safetensors")}
    for file in store.glob("checkpoints/*/checkpoint.pt"):
        found[file] = b"".join(x.numpy().tobytes() for x in read_checkpoint(file)["model"].values())
    return {file: hashlib.sha256(content).hexdigest() for file, content in found.items()}


def saves(workspace, training):
    """Changes with each save that is begun."""
    with suppress(FileNotFoundError):
        files = workspace.folder.glob(f"results/store/checkpoints/{training}-*/checkpoint.pt*")
        return {file: file.stat().st_mtime_ns for file in files}


def kill(workspace, training, config, delay=0.0, mid_save=False):
    """Once the training has saved something new."""
    before = (saves(workspace, training) or {}).items()

    def written(suffix):
        new = (saves(workspace, training) or {}).items() - before
        return [file for file, _ in new if file.suffix == suffix]

    with workspace.started("scst", config=config) as process:
        workspace.wait_for(lambda: written(".pt"), process)
        time.sleep(delay)
        while mid_save:
            (partial,) = workspace.wait_for(lambda: written(".partial"), process)
            os.killpg(process.pid, signal.SIGSTOP)
            time.sleep(0.1)  # For a rename that is under way.
            if partial.exists():
                break
            os.killpg(process.pid, signal.SIGCONT)
    assert process.returncode == -signal.SIGKILL, workspace.output


def test_a_kill_in_each_training_changes_no_byte_of_the_weights(finished):
    undisturbed = weights(finished)
    forget(finished, *TRAININGS, "features")
    kill(finished, "object_branch", [EVERY_STEP])
    kill(finished, "xe", [EVERY_STEP], mid_save=True)
    assert "Going on from step" in finished.output
    kill(finished, "scst", [EVERY_STEP])
    assert "Going on from step" in finished.output
    assert "Going on from step" in finished.snakemake("scst", config=[EVERY_STEP])
    assert len(undisturbed) == 2 * len(TRAININGS)
    assert weights(finished) == undisturbed


@pytest.mark.kills
def test_twenty_kills_change_no_byte_of_the_weights(fresh):
    fresh.snakemake("scst", config=LONGER)
    undisturbed = weights(fresh)
    forget(fresh, *TRAININGS, "features")
    moments, config = random.Random(0), [EVERY_STEP, *LONGER]
    for training in TRAININGS:
        with fresh.started("scst", config=config):  # While it starts, or between trainings.
            time.sleep(moments.uniform(0.5, 5))
        for mid_save in (False, True, False, True):
            kill(fresh, training, config, moments.uniform(0, 0.7), mid_save)
    fresh.snakemake("scst", config=config)
    assert weights(fresh) == undisturbed


@pytest.mark.kills
def test_two_killed_processes_resume_exactly_under_scheduled_sampling(finished):
    config = ["runtime={checkpoint_minutes: 0, processes: 2}", f"xe={{{SAMPLING}}}"]
    forget(finished, "xe")
    finished.snakemake("xe", config=config)
    undisturbed = weights(finished)
    forget(finished, "xe")
    kill(finished, "xe", config, mid_save=True)
    assert "Going on from step" in finished.snakemake("xe", config=config)
    assert weights(finished) == undisturbed


@pytest.mark.slow
def test_a_team_trains_the_detector(finished):
    forget(finished, "object_branch", "detector")
    finished.snakemake("detector", config=["runtime={processes: 2}"])
    for training, steps in (("object_branch", 6), ("detector", 3)):
        (file,) = finished.folder.glob(f"results/store/checkpoints/{training}-*/checkpoint.pt")
        saved = read_checkpoint(file)
        of_lead, of_other = (member["cpu"] for member in saved["random"])
        assert saved["step"] == steps
        assert of_lead[:8].tolist() != of_other[:8].tolist(), "each has a seed of its own"


def test_a_second_trainer_is_refused_while_the_first_lives(finished):
    with finished.started("xe", config=["xe={epochs: 9999}"]) as first:
        finished.wait_for(lambda: "Going on" in finished.output, first)
        os.killpg(first.pid, signal.SIGSTOP)  # It keeps its locks, and leaves us the processor.
        same = finished.snakemake("xe", config=["xe={epochs: 9999}"], fails=True)
        shorter = finished.snakemake("xe", config=["xe={epochs: 3}"], fails=True)
    assert "is running already for results/store/xe/" in same
    assert "Another process trains in results/store/checkpoints/xe-" in shorter
