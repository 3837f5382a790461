"""Draw the demo's scenes. From here on they take the rules that real photos take."""

from cvlnm.data.demo import write_demo
from cvlnm.store.job import Job, run_step


def main(job: Job) -> None:
    assert job.settings.demo, "only a plan with a demo has this step"
    write_demo(job.output.demo, job.settings.demo)


run_step(main, snakemake, verified=False)  # It has thousands of files.
