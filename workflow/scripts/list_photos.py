"""Read COCO's list of the photos that its test server scores."""

import logging

from cvlnm.data.coco import read_photo_list
from cvlnm.data.photos import save_photos
from cvlnm.store.job import Job, run_step

logger = logging.getLogger("cvlnm")


def main(job: Job) -> None:
    photos = read_photo_list(job.sources["photo_list"])
    save_photos(job.output.photos, photos)
    logger.info("Listed %d photos.", len(photos))


run_step(main, snakemake)
