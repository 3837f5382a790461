# A rule for each stage that src/cvlnm/stages/ declares, and a target for each of their names.

from cvlnm.stages import STAGES, TARGETS
from cvlnm.stages.shared.sharded import SHARD, Sharded

DEPLOYS = bool(workflow.deployment_settings.deployment_method)
USUAL_PARTITION = workflow.resource_settings._parsed_default_resources.get("slurm_partition")


def as_inputs(files):
    """The key of a download or of features fixes their content, so a rerun outdates nothing."""
    return {
        name: ancient(x) if name in ("downloads", "features") else x for name, x in files.items()
    }


def from_step(find, value):
    return lambda wildcards: value(find(wildcards))


def by_key(name):
    return lambda wildcards: request.plans.step(name, wildcards.key)


def partition_of(find, gpus):
    """A rule's own resource hides the user's default, which a job without a GPU must still get."""

    def choose(wildcards, **context):
        step = find(wildcards)
        own = step.settings.runtime.gpu_partition if gpus(step) else None
        return own or USUAL_PARTITION.evaluate(wildcards, **context).value

    return choose


def watched_values(stage, find):
    return {key: from_step(find, lambda x, f=f: f(x, DEPLOYS)) for key, f in stage.watched.items()}


# Each rule's name, stage, folder and step. A download's rule has one step, so it can be a target.
FETCHED = [*request.downloads.steps.values(), request.downloads.stanza]
RULES = [
    *((x.stage.rule.format(**x.choices), x.stage, x.folder, lambda _, x=x: x) for x in FETCHED),
    *(
        (x.rule, x, request.store / name / "{key}", by_key(name))
        for name, x in STAGES.items()
        if not x.rule.startswith("download_")
    ),
]

for name, stage, folder, step in RULES:

    rule:
        name:
            name
        input:
            unpack(from_step(step, lambda x: as_inputs(request.inputs(x)))),
        output:
            **{
                output: directory(folder / file) if file.endswith("/") else folder / file
                for output, file in stage.outputs.items()
            },
        log:
            folder / "log.txt",
        benchmark:
            folder / "benchmark.tsv"
        localrule: stage.local
        conda:
            ENVIRONMENT
        threads: from_step(step, lambda x: x.stage.threads * x.stage.processes(x))
        resources:
            mem_mb=from_step(step, lambda x: x.stage.memory_mb * x.stage.processes(x)),
            runtime=stage.runtime,
            gpu=from_step(step, stage.gpus),
            slurm_partition=partition_of(step, stage.gpus),
            nodes=1,
        params:
            **watched_values(stage, step),
            stage=stage,
            step=step,
        script:
            "../scripts/run_stage.py"


for stage in (stage for stage in STAGES.values() if isinstance(stage, Sharded)):
    shard_path, step = f"{request.store}/{stage.name}/{{key}}/{SHARD}", by_key(stage.name)

    rule:
        name:
            stage.shard_rule
        input:
            unpack(from_step(step, lambda x: as_inputs(x.stage.shard_inputs(x)))),
        output:
            shard=f"{shard_path}.json",
        log:
            f"{shard_path}.log.txt",
        benchmark:
            f"{shard_path}.benchmark.tsv"
        wildcard_constraints:
            shard="[0-9]+",
            shards="[0-9]+",
        conda:
            ENVIRONMENT
        threads: stage.shard_threads
        resources:
            mem_mb=stage.memory_mb,
            runtime="2h",
            nodes=1,
        params:
            **watched_values(stage, step),
            stage=stage,
            step=step,
        script:
            "../scripts/run_shard.py"


FEATURES, features_step = STAGES["features"], by_key("features")
FEATURE_SHARD = f"{request.store}/features/{{key}}/{SHARD}"


rule extract_features:
    input:
        unpack(from_step(features_step, lambda x: as_inputs(FEATURES.shard_inputs(x)))),
    output:
        shard=f"{FEATURE_SHARD}.h5",
    log:
        f"{FEATURE_SHARD}.log.txt",
    benchmark:
        f"{FEATURE_SHARD}.benchmark.tsv"
    wildcard_constraints:
        shard="[0-9]+",
        shards="[0-9]+",
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=8_000,
        runtime="4h",
        gpu=from_step(features_step, FEATURES.shard_gpus),
        slurm_partition=partition_of(features_step, FEATURES.shard_gpus),
    params:
        stage=FEATURES,
        step=features_step,
    script:
        "../scripts/extract_features.py"


def outputs_of(target):
    """Of the last step that the name stands for."""

    def files(wildcards):
        last = max(request.ask([target]), key=lambda step: len(step.ancestry))
        return list(map(last.file, last.stage.outputs))

    return files


for target in [name for name in TARGETS if name != "scores"]:  # The Snakefile has that one.

    rule:
        name:
            target
        input:
            outputs_of(target),
        params:
            target=target,


rule downloads:
    input:
        lambda _: [
            download.file("data")
            for step in request.plans[request.settings.experiment]["scores"].ancestry
            for download in step.downloads
        ],
