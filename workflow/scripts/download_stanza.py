"""Fetch stanza's English tagger."""

from cvlnm.language.tagging import download_stanza_english
from cvlnm.store.job import Job, logger, run_step


def main(job: Job) -> None:
    download_stanza_english(job.output.data, job.step.choices["release"])
    logger.info("stanza's English tagger is in %s", job.output.data)


run_step(main, snakemake, verified=False)
