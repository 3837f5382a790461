"""Mends two things that Snakemake's Slurm plugin lacks, which is why its version is capped.

It waits for ever on any state that is not in its list of failures. That list lacks PREEMPTED, and
"CANCELLED by 1000", which is how sacct reports a cancelled job. And it lets nothing but a job's
wildcards into its comment in the queue, where ours is only a key.
"""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any

type States = tuple[dict[str, str] | None, float | None]
"""Each job's state by its id, and the seconds that asking took. A failed query gives None."""
type Query = Callable[[str, Any], Awaitable[States]]

QUEUED = "squeue --me --all --noheader --format=%i|%T"
"""Lists the jobs that have not ended."""


@cache
def mend_plugin(plugin: Any) -> None:
    plugin.query_job_status = partial(_states, plugin.query_job_status)
    plugin.get_job_wildcards = partial(_with_experiments, plugin.get_job_wildcards)


def _with_experiments(wildcards_of: Callable[[Any], str], job: Any) -> str:
    """The plugin also names a folder of logs by this text."""
    experiments = str(job.resources.get("experiments", "")).replace("/", "_")
    return "_".join(filter(None, [wildcards_of(job), experiments]))


async def _states(query: Query, command: str, logger: Any) -> States:
    reported, seconds = await query(command, logger)
    if reported is None:
        return None, None
    states = {job: state.partition(" ")[0] for job, state in reported.items()}
    if preempted := {job for job, state in states.items() if state == "PREEMPTED"}:
        # Some clusters requeue such a job themselves, and it must not then run twice.
        queued, _ = await query(QUEUED, logger)
        if queued is None:
            return None, None
        states |= {job: queued.get(job, "CANCELLED") for job in preempted}
    return states, seconds
