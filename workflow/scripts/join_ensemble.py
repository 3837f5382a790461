"""Copy the members' models into one folder."""

from cvlnm.decoding.ensemble import save_ensemble
from cvlnm.store.job import Job, run_step


def main(job: Job) -> None:
    save_ensemble(job.output.model, job.input.members)


run_step(main, snakemake)
