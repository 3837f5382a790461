"""Render the report, with the scores and captions of any experiments to compare with."""

from cvlnm.files.text import read_json
from cvlnm.reporting.report import OtherSystem, render_report
from cvlnm.store.job import Job, logger, run_publishing
from cvlnm.store.step import TITLES, trainings_behind


def main(job: Job) -> None:
    trainings = zip(trainings_behind(job.step), job.input.trainings, strict=True)
    records = {TITLES[step.name]: read_json(file) for step, file in trainings}
    others = [
        OtherSystem.read(name, file.parent, job.input.metrics.parent)
        for name, file in zip(job.params.others, job.input.others, strict=True)
    ]
    metrics, cards = read_json(job.input.metrics), read_json(job.input.gallery)
    page = render_report(metrics, records, cards, others)
    job.output.report.write_text(page, encoding="utf-8")
    logger.info("The report is %s", job.output.report)


run_publishing(main, snakemake)
