"""Runs the workflow's jobs in this process, one after another."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from cvlnm.command.request import Request
from cvlnm.command.runner import finish_step
from cvlnm.stages.features import extract_shard

from cvlnm.store.job import Job
from cvlnm.store.step import Step


def run_step(request: Request, step: Step) -> None:
    outputs = {name: step.file(name) for name in step.stage.outputs}
    finish_step(_job(step, request.inputs(step), outputs))


def run_to_features(
    request: Request, before_index: Callable[[], Any] = lambda: None
) -> tuple[Step, int]:
    """Run all steps up to the features, and return that step and how many shards had a job."""
    request.remember()
    last = request.plans["cvlnm"]["features"]
    shards = request.inputs(last)["shards"]
    for step in (step for step in last.ancestry if not step.is_finished):
        for number, shard in enumerate(shards if step is last else ()):
            inputs, outputs = step.stage.shard_inputs(step), {"shard": shard}
            extract_shard(_job(step, inputs, outputs, shard=number, shards=len(shards)))
        if step is last:
            before_index()
        run_step(request, step)
    return last, len(shards)


def _job(step: Step, inputs: dict[str, Any], outputs: dict[str, Any], **wildcards: int) -> Job:
    step.folder.mkdir(parents=True, exist_ok=True)
    return Job(*(SimpleNamespace(**x) for x in ({"step": step}, inputs, outputs, wildcards)))
