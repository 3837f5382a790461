"""Plans a command without Snakemake."""

import os
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from cvlnm.data.demo import write_demo
from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.plan.command import Command, Flags
from cvlnm.plan.config import ConfigOrigins
from cvlnm.plan.inputs import DEMO_FILES
from cvlnm.plan.named_photos import find_named_photos, user_data_set
from cvlnm.plan.request import Request
from cvlnm.plan.site import Site
from cvlnm.plan.stages import STAGES
from cvlnm.settings.data import DemoSettings
from cvlnm.settings.dotted import merge
from cvlnm.settings.layers import read_yaml
from cvlnm.store.sources import user_file, user_folder
from cvlnm.store.step import CHECKPOINTS, MADE_WITH, RUN_POINTER

CONFIG = Path(__file__).parents[2] / "config"
SCORING = {"captions", "scores"}
TRAINING = {"xe", "scst", *SCORING}
FEATURES = {"features", *TRAINING}
DETECTOR = {"object_branch", "detector", *FEATURES}


def forget_files():
    """Be as a new process, which has not seen the files yet."""
    for reader in (find_named_photos, user_data_set, user_file, user_folder):
        reader.cache_clear()


def request_for(presets, overrides, targets=(), config=CONFIG):
    forget_files()
    request = Request(config, presets, overrides)
    request.ask(targets or ["scores"])
    return request


def write_own_data():
    """Write four photos with all that goes with them, and `mine.yaml`, which names them."""
    write_demo(Path("data"), DemoSettings(train=2, val=1, test=1))
    write_json(Path("mine.yaml"), {"data": DEMO_FILES})


def own_request(*targets, **overrides):
    return request_for([Path("mine.yaml")], overrides, targets)


@contextmanager
def living_command(*targets, preset=CONFIG / "tiny.yaml", is_dry=False, until=(), **overrides):
    """Do all that a real command does before its first job, and raise its error as it is."""
    forget_files()
    targets, values = targets or ["scores"], read_yaml(Path(preset))
    flags = Flags(targets, until, (), is_dry, Site())
    origins = ConfigOrigins([Path(preset)], {Path(preset): values}, overrides)
    with patch.dict(os.environ):
        command = Command(merge(values, overrides), origins, CONFIG, lambda: flags)
        try:
            for target in targets:
                command.plan(target)
            yield command
        except SystemExit as ending:
            raise CvlnmError(ending.code) from None
        finally:
            command._alive.release()  # As the end of its process would.


def begin(*targets, **options):
    """Return the request of a command that has planned, and ended before any job."""
    with living_command(*targets, **options) as command:
        return command.request


def finish(request):
    """Act out the jobs of a request, and return the names of their stages."""
    request.remember()
    for step in (pending := request.pending()):
        write_json(step.folder / MADE_WITH, {})
        if STAGES[step.name].length:
            write_json(step.folder / RUN_POINTER, run := f"{step.name}-{step.key}")
            write_json(step.store / CHECKPOINTS / run / "checkpoint.pt", step.id)
    return {step.name for step in pending}


def keys(request, experiment="cvlnm"):
    return {step.name: step.key for step in request.plans[experiment]["scores"].ancestry}


def changed(before, after):
    return {name for name in after if before.get(name) != after[name]}
