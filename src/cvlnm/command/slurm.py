"""Mends how Snakemake's Slurm plugin reads a job's state.

It waits for ever on any state that is not in its list of failures. That list lacks PREEMPTED, and
"CANCELLED by 1000", which is how sacct reports a cancelled job.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

type States = tuple[dict[str, str] | None, float | None]
"""Each job's state by its id, and the seconds that asking took. A failed query gives None."""
type Query = Callable[[str, Any], Awaitable[States]]

QUEUED = "squeue --me --all --noheader --format=%i|%T"
"""Lists the jobs that have not ended."""


def notice_every_ending(plugin: Any) -> None:
    plugin.query_job_status = partial(_states, plugin.query_job_status)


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
