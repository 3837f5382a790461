"""Read COCO's list of the photos that its test server scores."""

from cvlnm.data.coco import read_photo_list
from cvlnm.data.photos import save_photos
from cvlnm.store.job import Job, logger, run_step


def main(job: Job) -> None:
    photos = read_photo_list(job.sources["photo_list"])
    save_photos(job.output.photos, photos)
    logger.info("Listed %d photos.", len(photos))


run_step(main, snakemake)
