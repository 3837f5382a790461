"""The page of a preflight: what passed, and what a real run would take against what it requests."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tabulate import tabulate
from tqdm import tqdm

from cvlnm.reporting.escaping import for_markdown
from cvlnm.runtime.usage import Usage

METHOD = """Each rule ran on a slice of the photos, at the real widths and batch sizes. A projected
time scales a job's loops to the real run, and is for one job and one seed. The memory is the peak
on the slice, with all captions loaded, and half as much again for training and decoding. Where no
disk space is given, the real result is stored."""
GROWTH = 1.5
"""The memory of training and decoding goes on growing after a preflight's few batches."""


class Projection(NamedTuple):
    """One rule of one step."""

    job: Usage
    """Its longest job in the preflight."""
    experiments: list[str]
    jobs: int
    seconds: float | None
    """The time of each real job, unless it has no loop to scale."""
    is_bound: bool
    """Whether the real job can only be shorter."""
    resumes: bool
    disk_bytes: float

    @property
    def peak_mb(self) -> float:
        grows = self.resumes or any(work == "decoded" for work, _, _ in self.job.laps)
        return self.job.peak_mb * (GROWTH if grows else 1)

    @property
    def attempts(self) -> int:
        """Return how many times its requested time the real job takes, if that is known."""
        if self.is_bound or not (self.seconds and self.job.requested_minutes):
            return 1
        return math.ceil(self.seconds / 60 / self.job.requested_minutes)

    def faults_on_a_cluster(self) -> Iterator[str]:
        job, remedy = self.job, f"Raise it with --set-resources {self.job.rule}:"
        if job.requested_mb and self.peak_mb > job.requested_mb:
            yield f"{job.rule} needs more memory than it requests. {remedy}mem_mb=MEGABYTES."
        if self.attempts > 1 and not self.resumes:
            yield f"{job.rule} needs more time than it requests. {remedy}runtime=MINUTES."

    def cells(self) -> dict[str, str]:
        job, time = self.job, _time(self.seconds)
        if self.attempts > 1 and self.resumes:
            time += f", or {self.attempts} attempts"
        return {
            "Rule": job.rule,
            "Experiments": ", ".join(self.experiments),
            "Jobs": str(self.jobs),
            "Preflight": _time(job.seconds),
            "Projected time": f"under {time}" if self.is_bound else time,
            "Requested time": _time(60 * (job.requested_minutes or 0)),
            "Memory": size(1e6 * self.peak_mb),
            "Requested memory": size(1e6 * (job.requested_mb or 0)),
            "Disk": size(self.disk_bytes),
        }


def page(faults: Sequence[str], findings: Sequence[str], rows: Sequence[Projection]) -> str:
    """Return Markdown. The preflight has passed if there are no `faults`."""
    cells = [{name: for_markdown(x) for name, x in row.cells().items()} for row in rows]
    parts = [
        f"# The preflight {'failed' if faults else 'passed'}",
        *("\n".join(f"- {for_markdown(line)}" for line in lines) for lines in (faults, findings)),
        tabulate(cells, "keys", "github", disable_numparse=True),
        METHOD,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def size(count: float) -> str:
    """Return a number of bytes as people write it, or nothing for 0."""
    return tqdm.format_sizeof(count, "B") if count else ""


def _time(seconds: float | None) -> str:
    if not seconds:
        return ""
    unit, length = next(x for x in (("h", 3600), ("min", 60), ("s", 1)) if x[1] <= max(1, seconds))
    return f"{seconds / length:.1f} {unit}"
