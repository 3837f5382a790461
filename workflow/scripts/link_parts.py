"""Link downloaded parts and the user's own parts into one folder."""

import os

from cvlnm.store.job import Job, logger, run_step


def main(job: Job) -> None:
    folder = job.output.data
    folder.mkdir()
    for name, part in job.step.sources.items():
        # Relative links within the store let the results folder move.
        target = os.path.relpath(part.path, folder) if part.made_by else part.path.absolute()
        (folder / name).symlink_to(target)
    logger.info("Linked %s.", ", ".join(job.step.sources))


run_step(main, snakemake, verified=False)
