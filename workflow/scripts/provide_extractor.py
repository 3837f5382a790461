"""Copy a given model's extractor, or fetch the backbone and check that it can be used."""

from cvlnm.files.folders import copy_folder
from cvlnm.store.job import Job, run_step
from cvlnm.vision.grid import store_backbone


def main(job: Job) -> None:
    grid, own, folder = job.settings.grid, job.sources.get("backbone"), job.output.extractor
    if start := job.sources.get("start"):
        copy_folder(start, folder)
    elif job.step.choices.get("for_detector"):
        store_backbone(grid.for_detector(job.settings.detector), own, folder, for_detector=True)
    else:
        store_backbone(grid, own, folder)


run_step(main, snakemake)
