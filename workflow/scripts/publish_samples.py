"""Copy the samples out of the store."""

import shutil

from cvlnm.store.job import Job, logger, run_publishing


def main(job: Job) -> None:
    shutil.copyfile(job.input.samples, job.output.samples)
    logger.info("The captions are in %s", job.output.samples)


run_publishing(main, snakemake)
