# Checks the request, and gives the rules their paths in the store.

import os
import re
import shlex
import sys
from pathlib import Path

from snakemake.cli import get_argument_parser

from cvlnm.errors import CvlnmError
from cvlnm.pipeline import command
from cvlnm.pipeline.plan import VIEWS
from cvlnm.pipeline.request import Request
from cvlnm.settings.experiments import RUN_SUFFIX

# Snakemake hands this path to the shell unquoted, which fails in a folder with a space in its name.
sys.executable = shlex.quote(sys.executable)

# The environments' post-deploy scripts install the project from here.
ROOT = os.environ["CVLNM_ROOT"] = str(Path(str(workflow.current_basedir)).parents[1])
# Or else a library that only asks for CUDA would start it, before the job has chosen its GPUs.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
ENVIRONMENT = f"{ROOT}/envs/{os.environ.get('CVLNM_ENV') or 'cpu'}.yaml"


def checked_request():
    if sum(argument in ("--config", "-C") for argument in sys.argv) > 1:
        raise CvlnmError("Snakemake reads only the last --config. Put all settings after one.")
    # The workflow object learns of the targets only after this file is read.
    arguments, _ = get_argument_parser().parse_known_args()
    request = Request(
        Path(workflow.basedir) / "config",
        workflow.config_settings.configfiles,
        workflow.config_settings.config,
        arguments.targets,
    )
    request.plans[request.settings.experiment]  # The stages' rules name its files.
    request.redo()
    deploys = workflow.deployment_settings.deployment_method
    if deploys and not Path(ROOT, "pyproject.toml").exists():
        raise CvlnmError("--sdm installs cvlnm from its source. Use the Snakefile of a checkout.")
    for warning in [*(() if deploys else request.check_tools()), *request.warnings()]:
        print(f"Warning: {warning}", file=sys.stderr)
    return request


try:
    if workflow.is_main_process:
        request, this_command = checked_request(), command.Command()
        workflow.config_settings.configfiles = []  # Snakemake would have each job read them.
    else:
        request = command.request_as_submitted()
except CvlnmError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(1)

RESULTS = request.settings.results_dir
THREADS = 8


envvars:
    command.VARIABLE,


onstart:
    request.remember()
    this_command.start(request)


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


def one_gpu(wildcards):
    return int(this_step(wildcards).settings.runtime.device == "cuda")


def for_each_trainer(amount):
    """A resource that grows with the number of training processes."""
    return lambda wildcards: amount * this_step(wildcards).settings.runtime.processes


def trainers_gpus(wildcards):
    return for_each_trainer(one_gpu(wildcards))(wildcards)


def upstream(name, file):
    """A file of the step that this one knows by `name`, or nothing where it has none."""

    def path(wildcards):
        step = this_step(wildcards).upstream.get(name)
        return step.folder / file if step else []

    return path


def downloaded(wildcards):
    """A download's key fixes its content, so one that is fetched again outdates nothing."""
    return [ancient(step.folder / "data") for step in this_step(wildcards).downloads]


def extractor_of(step):
    """The folder of a detector or a backbone. Imported features have none."""
    return step.folder / step.name if step else []


def extractor(wildcards):
    steps = this_step(wildcards).upstream
    return extractor_of(steps.get("detector") or steps.get("extractor"))


def feature_store(wildcards):
    """Likewise, a shard that is extracted again outdates no model."""
    return ancient(upstream("features", "features.json")(wildcards))


def current(name, file):
    """A file of the experiment that the setting `experiment` names."""
    return request.plans[request.settings.experiment].steps[name].folder / file
