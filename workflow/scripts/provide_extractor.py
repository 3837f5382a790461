"""Copy a given model's extractor, or fetch the backbone and check that it can be used."""

from cvlnm.files.folders import copy_folder
from cvlnm.store.job import Job, run_step
from cvlnm.vision.grid import store_backbone


def main(job: Job) -> None:
    if start := job.sources.get("start"):
        copy_folder(start, job.output.extractor)
    else:
        store_backbone(job.settings.grid, job.sources.get("backbone"), job.output.extractor)


run_step(main, snakemake)
