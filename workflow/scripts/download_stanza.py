"""Fetch stanza's English tagger."""

import logging

from cvlnm.language.tagging import download_stanza_english
from cvlnm.store.job import Job, run_step

logger = logging.getLogger("cvlnm")


def main(job: Job) -> None:
    download_stanza_english(job.output.data, job.step.choices["release"])
    logger.info("stanza's English tagger is in %s", job.output.data)


run_step(main, snakemake, verified=False)
