"""Move the model folder to a hidden name, from where `publish_model` takes the user's files."""

from cvlnm.files.edits import set_aside
from cvlnm.store.job import Job, run_publishing


def main(job: Job) -> None:
    set_aside(job.log.parents[1] / "model")


run_publishing(main, snakemake)
