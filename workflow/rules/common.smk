# The input functions of all rules.
#
# One result of a stage is a step, and lives in <store>/<stage>/{key}/. The key is a hash of the
# step's settings, of the user's files that it reads, and of the keys before it. Snakemake cannot
# know keys, so a target's input function plans them, and these functions look them up.

import os
import shutil
import sys
from pathlib import Path

import snakemake_executor_plugin_slurm
from snakemake.common.configfile import load_configfile

from cvlnm.data.coco import SERVER_SETS
from cvlnm.plan.command import PREFLIGHT, VARIABLE, Flags, SubmittedCommand, open_command
from cvlnm.plan.config import ConfigOrigins
from cvlnm.plan.site import Site
from cvlnm.plan.stages import STAGES, TARGETS
from cvlnm.plan.targets import VIEWS, checked_runs, compared_files, table_files
from cvlnm.runtime.slurm import mend_plugin
from cvlnm.settings.tables import load_table
from cvlnm.store.code import code_digests
from cvlnm.store.step import extractor_folder, trainings_behind

ROOT = Path(str(workflow.current_basedir)).parents[1]
ENVIRONMENT = f"{ROOT}/envs/{os.environ.get('CVLNM_ENV') or 'cpu'}.yaml"
DEPLOYS = bool(workflow.deployment_settings.deployment_method)
os.environ.update(
    CVLNM_ROOT=str(ROOT),  # The environments' post-deploy scripts install the project from here.
    PYTORCH_NVML_BASED_CUDA_CHECK="1",  # Or asking for CUDA starts it before a job has its GPUs.
)
mend_plugin(snakemake_executor_plugin_slurm)


def command_line():
    """Return the flags that the planner must know. A module may have renamed our rules."""
    asked, executor = workflow.dag_settings, workflow.executor_plugin
    names = [*TARGETS, PREFLIGHT, *(name for stage in STAGES.values() for name in stage.rules)]
    ours = {getattr(rules, name).rule.name: name for name in names if hasattr(rules, name)}
    targets = [*asked.targets] or [workflow.default_target]
    forced = ours if asked.forceall else [*asked.forcerun, *(targets if asked.forcetargets else ())]
    # A dry run replaces the executor. All that it keeps of a cluster's is the use of threads.
    on_cluster = workflow.non_local_exec or (workflow.dryrun and workflow.use_threads)
    computes = executor and not workflow.touch
    return Flags(
        *([ours.get(x, os.path.normpath(x)) for x in xs] for xs in (targets, asked.until, forced)),
        is_dry=workflow.dryrun or not executor,
        site=Site.find(on_cluster, workflow.resource_settings.cores, DEPLOYS) if computes else None,
    )


def config_origins():
    flagged = workflow.config_settings.configfiles
    files = [*map(Path, workflow.configfiles[len(flagged) :]), *flagged]
    contents = {file: load_configfile(file) for file in files}
    return ConfigOrigins(flagged, contents, workflow.config_settings.config)


if workflow.is_main_process:
    if " " in sys.executable:
        sys.exit(
            f"Error: Snakemake runs no script with {sys.executable}. Use a path without spaces."
        )
    if DEPLOYS and not (ROOT / "pyproject.toml").exists():
        sys.exit("Error: --sdm installs cvlnm from its source. Use a checkout's Snakefile.")
    folder = Path(workflow.basedir)
    presets = (folder if (folder / "config/experiments.yaml").exists() else ROOT) / "config"
    token = workflow.snakemake_tmp_dir
    command = open_command(token, config, config_origins(), presets, command_line)
else:
    command = SubmittedCommand()


envvars:
    VARIABLE,


pathvars:
    results=str(command.results),
    store=str(command.results / "store"),


wildcard_constraints:
    key="[0-9a-f]+",
    shard="[0-9]+",
    shards="[0-9]+",
    experiment=command.experiment_pattern,
    view=VIEWS,


# For the rules of the stages, which have the wildcard `key`.


def step(wildcards):
    return command.step(wildcards.key)


def upstream(stage, file):
    """Return a file of the step before this one, or nothing if these settings need no such step."""

    def find(wildcards):
        earlier = step(wildcards).upstream.get(stage)
        return earlier.folder / file if earlier else []

    return find


def downloaded(wildcards):
    """Return the downloads that stand in for files which `data_dir` lacks."""
    return [download.folder / "data" for download in step(wildcards).downloads]


def extractor(wildcards):
    return extractor_folder(step(wildcards)) or []


def backbone_of_maps(wildcards):
    maps = step(wildcards).upstream.get("maps")
    return extractor_folder(maps) if maps else []


def members(wildcards):
    return [member.folder / "model" for member in step(wildcards).upstream.values()]


def shards(wildcards):
    return [step(wildcards).folder / name for name in command.shards(wildcards.key)]


def step_file(wildcards, output):
    """Return the JSON file of the step's settings. Taking `output` keeps it from causing reruns."""
    return str(command.folder / f"{wildcards.key}.json")


def per_process(amount):
    return lambda wildcards: amount * step(wildcards).settings.runtime.processes


def uses_device(wildcards):
    return STAGES[step(wildcards).name].uses_device(step(wildcards))


def gpus(wildcards):
    return STAGES[step(wildcards).name].gpus(step(wildcards))


def partition(wildcards, **context):
    """A rule's own resource hides the user's default, which a job without a GPU must still get."""
    own = gpus(wildcards) and step(wildcards).settings.runtime.gpu_partition
    usual = (workflow.resource_settings.default_resources or {}).get("slurm_partition")
    return own or (usual.evaluate(wildcards, **context).value if usual else None)


def experiments(wildcards):
    """Return the names of the runs that a job serves, for dry runs and the queue."""
    names = command.experiments(wildcards.key)
    return "+".join([*names[:3], f"{len(names) - 3}-more"] if len(names) > 4 else names)


def has_java(wildcards):
    return bool(shutil.which("java") or DEPLOYS)


ON_DEVICE = {"gpu": gpus, "slurm_partition": partition, "nodes": 1}


# For the targets that name a stage.


def outputs_of(target):
    return lambda wildcards: files_of(command.last_steps(target))


def rehearsed(wildcards):
    return files_of(command.rehearse())


def files_of(steps):
    patterns = (getattr(rules, STAGES[x.name].rules[0]).output for x in steps)
    return [file for x, own in zip(steps, patterns) for file in expand(own, key=x.key)]


def scores_target(wildcards):
    """Return the experiment's metrics or, after --until, the scores behind the other targets."""
    last = outputs_of("scores")(wildcards)
    return (
        last
        if command.is_limit("scores")
        else command.results / command.experiment / "metrics.json"
    )


def needed_downloads(wildcards):
    return [download.folder / "data" for download in command.needed_downloads()]


def plan_download(download):
    return lambda wildcards: command.plan_download(download) or []


def requests(wildcards):
    """Return what --set-resources asks for now, which a finished job may not have had."""
    given = workflow.resource_settings.overwrite_resources
    return {rule: {name: own[name].raw for name in own.keys()} for rule, own in given.items()}


def download_file(download):
    return lambda wildcards, output: command.step_file(download)


# For the rules that publish, which have the wildcards `experiment` and `view`.

# Snakemake notices a switch of settings only through its own records. Whatever was published
# before those began, as in a copied results folder, is older than this file and is published again.
RECORDS_BEGAN = Path(".snakemake/cvlnm-records-began")
if not RECORDS_BEGAN.exists():
    RECORDS_BEGAN.touch()


def plan_for(pattern):
    """Plan the steps behind a published file, and check them, before any job starts."""

    def plan(wildcards):
        command.plan_published(str(command.results / pattern.format(**wildcards)))
        return RECORDS_BEGAN

    return plan


def planned_step(wildcards, address):
    return command.request.plans[wildcards.experiment][wildcards.get("view", "") + address]


def planned(address, file):
    return lambda wildcards: planned_step(wildcards, address).folder / file


def planned_step_file(address):
    return lambda wildcards, output: command.step_file(
        planned_step(wildcards, address), wildcards.experiment
    )


def settings_of(wildcards):
    return command.request.plans[wildcards.experiment].settings


def published_model(wildcards):
    """The main scores bring their model with them, if it was trained here."""
    brings = settings_of(wildcards).trains and not wildcards.get("view")
    return command.results / wildcards.experiment / "model" if brings else []


def metrics_of_seeds(wildcards):
    folder, seeds = command.results / wildcards.experiment, settings_of(wildcards).seeds
    return [folder / f"seed-{seed}" / wildcards.view / "metrics.json" for seed in seeds]


def model_extractor(wildcards):
    return extractor_folder(planned_step(wildcards, "features")) or []


def model_memory(wildcards):
    memory = planned("caption_memory", "caption_memory.safetensors")
    return memory(wildcards) if settings_of(wildcards).memorises_captions else []


def learning_checks(wildcards):
    runs = checked_runs(command.catalogue.run(wildcards.experiment), command.catalogue)
    return [command.request.plans[str(run)]["learning"].folder / "learning.json" for run in runs]


def training_records(wildcards):
    return [
        x.folder / "training.json" for x in trainings_behind(planned_step(wildcards, "gallery"))
    ]


def compared_metrics(wildcards):
    run = command.catalogue.run(wildcards.experiment)
    return compared_files(run, wildcards.view, command.catalogue)


def of_server_sets(stage, file):
    return lambda wildcards: [planned(f"{part}/{stage}", file)(wildcards) for part in SERVER_SETS]


def this_table(wildcards):
    return load_table(command.catalogue, wildcards.table)


def metrics_of_rows(wildcards):
    files = table_files(this_table(wildcards), bool(wildcards.split))
    return [command.results / file for file in files]
