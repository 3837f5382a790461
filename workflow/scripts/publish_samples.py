"""Copy the samples out of the store."""

import logging
import shutil

from cvlnm.store.job import Job, run_publishing

logger = logging.getLogger("cvlnm")


def main(job: Job) -> None:
    shutil.copyfile(job.input.samples, job.output.samples)
    logger.info("The captions are in %s", job.output.samples)


run_publishing(main, snakemake)
