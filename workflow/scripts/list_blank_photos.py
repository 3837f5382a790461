"""List the photos that the caption file names, but gives no caption."""

from cvlnm.data.captions import blank_photos
from cvlnm.data.photos import Photo, save_photos
from cvlnm.store.job import Job, logger, run_step


def main(job: Job) -> None:
    files = blank_photos(job.sources["captions"], job.settings.columns, job.sources["images"])
    save_photos(job.output.photos, [Photo(file, file, "test", [], []) for file in files])
    logger.info("%d photos have no caption yet.", len(files))


run_step(main, snakemake)
