"""List the detector's training photos, and its held-out ones as a validation split."""

from cvlnm.data.boxes import BoxSet
from cvlnm.data.photos import Photo, save_photos
from cvlnm.store.job import Job, run_step


def main(job: Job) -> None:
    boxes = BoxSet.load(job.input.boxes)
    photos = {x.file: Photo(x.file, x.file, "val", [], []) for x in boxes.held_out}
    photos |= {x.file: Photo(x.file, x.file, "train", [], []) for x in boxes.train}
    save_photos(job.output.photos, list(photos.values()))


run_step(main, snakemake)
