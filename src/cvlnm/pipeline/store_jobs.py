"""The job that joins the shards into a feature store."""

import logging

from cvlnm.data.photos import load_photos
from cvlnm.errors import CvlnmError
from cvlnm.files import file_digest, write_json
from cvlnm.pipeline.job import Job
from cvlnm.vision.store import FeatureStore, write_index

logger = logging.getLogger(__name__)


def index_features(job: Job) -> None:
    extractor = {
        "kind": "detector",
        "weights": file_digest(job.input.detector / "weights.safetensors"),
        "regions": job.settings.features.model_dump(exclude={"shards", "skip_damaged"}),
    }
    write_index(job.output.features, job.input.shards, extractor)
    store, photos = FeatureStore(job.output.features), load_photos(job.input.photos)
    skipped = [photo.file for photo in photos if photo.id not in store]
    if skipped and not job.settings.features.skip_damaged:
        raise CvlnmError(
            f"{job.source('images') / skipped[0]} is damaged. "
            "Replace it, or set features.skip_damaged to true."
        )
    write_json(job.output.skipped, skipped)
    logger.info("Stored %d photos and skipped %d.", len(photos) - len(skipped), len(skipped))
    if lost := {p.split for p in photos} - {p.split for p in photos if p.id in store}:
        raise CvlnmError(
            f"No photo of the split {min(lost)} in {job.source('images')} can be read. "
            "Check data.images."
        )
