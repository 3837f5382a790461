# Checks the request, and gives the rules their paths in the store.

import re
import shlex
import sys
from pathlib import Path

from snakemake.cli import get_argument_parser

from cvlnm.errors import CvlnmError
from cvlnm.pipeline.plan import VIEWS
from cvlnm.pipeline.request import Request
from cvlnm.settings.experiments import RUN_SUFFIX

# Snakemake hands this path to the shell unquoted, which fails in a folder with a space in its name.
sys.executable = shlex.quote(sys.executable)

# The workflow object learns of the targets only after this file is read.
arguments, _ = get_argument_parser().parse_known_args()

try:
    if sum(argument in ("--config", "-C") for argument in sys.argv) > 1:
        raise CvlnmError("Snakemake reads only the last --config. Put all settings after one.")
    request = Request(
        Path(workflow.basedir) / "config",
        workflow.config_settings.configfiles,
        workflow.config_settings.config,
        arguments.targets,
    )
    request.plans[request.settings.experiment]  # The stages' rules name its files.
    if workflow.is_main_process:
        request.redo()
        for warning in request.warnings():
            print(f"Warning: {warning}", file=sys.stderr)
except CvlnmError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(1)

RESULTS = request.settings.results_dir
THREADS = 8
GPUS = int(request.settings.runtime.device == "cuda")


onstart:
    request.remember_redo()


wildcard_constraints:
    key="[0-9a-f]+",
    shard="[0-9]+",
    shards="[0-9]+",
    experiment=f"(?:{'|'.join(map(re.escape, request.catalogue.entries))}){RUN_SUFFIX}",
    view="|".join(VIEWS),


def stored(name, file):
    """A file of any step of this name."""
    return RESULTS / "store" / name / "{key}" / file


def this_step(wildcards):
    return request.plans.step(wildcards.key)


def upstream(name, file):
    """A file of the step that this one knows by `name`, or nothing where it has none."""

    def path(wildcards):
        step = this_step(wildcards).upstream.get(name)
        return step.folder / file if step else []

    return path


def downloaded(wildcards):
    """A download's key fixes its content, so one that is fetched again outdates nothing."""
    return [ancient(step.folder / "data") for step in this_step(wildcards).downloads]


def current(name, file):
    """A file of the experiment that the setting `experiment` names."""
    return request.plans[request.settings.experiment].steps[name].folder / file
