"""Records the time and memory that a job takes, from which a preflight projects a real run's."""

import csv
import json
import logging
import resource
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from cvlnm.files.text import read_lines

type Work = Literal["steps", "validation", "held_out", "photos", "captions", "decoded"]
FORMAT, SUFFIX = 1, ".usage.jsonl"

recorder = logging.getLogger("cvlnm.usage")
"""Its lines go to a file beside the job's log, and nowhere else."""
recorder.propagate = False  # Its level still follows the job's, so only the lead process records.


@contextmanager
def lap(work: Work, count: int) -> Iterator[None]:
    """Time a loop over `count` things, whose time grows with the data or the training's length."""
    start = time.monotonic()
    yield
    if count:
        recorder.info(json.dumps({"lap": [work, count, time.monotonic() - start]}))


def record_job(rule: str, requested: Mapping[str, Any]) -> None:
    """Record this process's peak memory, which Snakemake's samples can miss."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_mb = peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
    job = {name: requested.get(name) for name in ("mem_mb", "runtime")}
    recorder.info(json.dumps({"format": FORMAT, "rule": rule, "peak_mb": peak_mb, **job}))


class Usage(NamedTuple):
    """What one finished job took and requested."""

    rule: str
    seconds: float
    peak_mb: float
    requested_mb: int | None
    requested_minutes: int | None
    laps: list[tuple[Work, int, float]]

    @classmethod
    def of_jobs_in(cls, folder: Path) -> Iterator[Self]:
        """Yield that of each job of a step, its shards first."""
        for file in sorted(folder.glob(f"*log{SUFFIX}"), reverse=True):
            lines = [json.loads(line) for line in read_lines(file) if line]
            benchmark = file.with_name(file.name.replace(f"log{SUFFIX}", "benchmark.tsv"))
            if lines and "rule" in (job := lines[-1]) and benchmark.exists():
                (sampled,) = csv.DictReader(read_lines(benchmark), delimiter="\t")
                # Only the samples cover Java and further training processes. A short job has none.
                with_children = float(sampled["max_rss"].strip("-NA") or 0) * 2**20 / 1e6
                peak = max(job["peak_mb"], with_children)
                laps = [tuple(line["lap"]) for line in lines if "lap" in line]
                yield cls(
                    job["rule"], float(sampled["s"]), peak, job["mem_mb"], job["runtime"], laps
                )

    def requesting(self, resources: Mapping[str, Any]) -> Self:
        """Return this job with the numbers among these resources as its requests."""
        fields = {"mem_mb": "requested_mb", "runtime": "requested_minutes"}
        given = {field: str(resources.get(name)) for name, field in fields.items()}
        return self._replace(**{field: int(x) for field, x in given.items() if x.isdecimal()})  # type: ignore[arg-type]

    def seconds_for(self, counts: Mapping[Work, float]) -> float:
        """Return its time if its loops had these counts. The fastest lap has no warm-up in it."""
        rates = {
            work: min(seconds / count for own, count, seconds in self.laps if own == work)
            for work, _, _ in self.laps
        }
        fixed = self.seconds - sum(count * rates[work] for work, count, _ in self.laps)
        return fixed + sum(rate * counts[work] for work, rate in rates.items())
