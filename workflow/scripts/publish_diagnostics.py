"""Copy the diagnostics out of the store, with their provenance."""

from cvlnm.files.text import read_json, write_json
from cvlnm.publishing.labels import labelled
from cvlnm.store.job import Job, logger, run_publishing


def main(job: Job) -> None:
    findings = read_json(job.input.diagnostics)
    write_json(job.output.diagnostics, labelled(findings, job.wildcards.experiment, job.step))
    logger.info("Diagnostics: %s", findings)


run_publishing(main, snakemake)
