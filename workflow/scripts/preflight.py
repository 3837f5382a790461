"""Project the real run from the preflight's jobs, write the page, and fail if it would not fit."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.layout import LAYOUT_METRICS
from cvlnm.files.disk import lack_of_room
from cvlnm.files.text import read_json
from cvlnm.plan.projection import project
from cvlnm.reporting.preflight import Projection, page, size
from cvlnm.settings import Settings
from cvlnm.store.job import Job, logger, run_publishing
from cvlnm.store.step import Step
from cvlnm.store.step_files import read_step


def main(job: Job) -> None:
    steps, rows = list[Step](), list[Projection]()
    for file, real, experiments in job.params.steps:
        steps.append(read_step(Path(file)))
        rows += project(steps[-1], Settings.model_validate(real), experiments)
    rows = [x._replace(job=x.job.requesting(job.params.requests.get(x.job.rule, {}))) for x in rows]
    disk, skipped = sum(row.disk_bytes for row in rows), dict(skipped_metrics(steps))
    faults = [x for row in rows if job.params.on_cluster for x in row.faults_on_a_cluster()]
    faults += lack_of_room({steps[0].store: disk})
    if any("corenlp" in x.sources for x in steps) and "SPICE" in skipped:
        faults.append(f"SPICE did not run. {skipped.pop('SPICE')}")
    findings = [
        f"The inputs are sound, and all {len({row.job.rule for row in rows})} rules have run.",
        f"One seed of the real run will store about {size(disk)} more.",
        *compared_paths(steps),
        *(f"{metric} is skipped. {why}" for metric, why in skipped.items()),
    ]
    Path(job.params.page).write_text(page(faults, findings, rows), encoding="utf-8")
    if faults:
        raise CvlnmError("\n".join([*faults, f"The preflight failed. See {job.params.page}."]))
    logger.info("The preflight passed. See %s.", job.params.page)


def skipped_metrics(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    for step in (step for step in steps if step.name == "scores"):
        skipped = read_json(step.folder / "scores.json")["skipped"].items()
        # A module's accuracy needs words that so short a training may not write.
        yield from ((metric, why) for metric, why in skipped if metric not in LAYOUT_METRICS)


def compared_paths(steps: Sequence[Step]) -> list[str]:
    files = (x.folder / "comparison.json" for x in steps if x.name == "fast_path")
    return [read_json(file)["finding"] for file in files]


run_publishing(main, snakemake)
