"""Runs a plan's jobs in this process."""

from types import SimpleNamespace

from cvlnm.command.runner import finish_step
from cvlnm.stages.features import extract_shard
from cvlnm.store.job import Job


def job_of(params, inputs, outputs, **wildcards):
    return Job(*(SimpleNamespace(**x) for x in (params, inputs, outputs, wildcards)))


def make(asked, last):
    for step in (step for step in last.ancestry if not step.is_finished):
        step.folder.mkdir(parents=True, exist_ok=True)
        inputs, own = asked.inputs(step), {"step": step}
        for n, shard in enumerate(shards := inputs.get("shards", ())):
            files = step.stage.shard_inputs(step), {"shard": shard}
            extract_shard(job_of(own, *files, shard=n, shards=len(shards)))
        finish_step(job_of(own, inputs, {name: step.file(name) for name in step.stage.outputs}))
    return last
