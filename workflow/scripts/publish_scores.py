"""Copy the captions, and write their references and their scores, over all seeds if several."""

import logging
import shutil
from pathlib import Path
from typing import Any

from cvlnm.data.photos import load_photos
from cvlnm.evaluation.experiments import REFERENCES_FORMAT
from cvlnm.evaluation.image_scores import FILE_NAME, join_image_scores
from cvlnm.evaluation.seeds import over_seeds
from cvlnm.files.private_paths import without_paths
from cvlnm.files.text import read_json, write_json
from cvlnm.publishing.labels import labelled
from cvlnm.store.job import Job, run_publishing

logger = logging.getLogger("cvlnm")


def main(job: Job) -> None:
    shutil.copyfile(job.input.captions, job.output.captions)
    write_json(job.output.references, references_of(job), indent=None)
    of_seeds = [file.with_name(FILE_NAME) for file in job.input.seeds]
    join_image_scores(job.output.image_scores, of_seeds or [job.input.image_scores])
    name_metrics_without_paths(job.output.image_scores)
    scores = read_json(job.input.scores)
    if job.input.seeds:
        runs = [read_json(file) for file in job.input.seeds]
        scores["over_seeds"] = over_seeds(job.settings.seeds, runs)
    write_json(job.output.metrics, labelled(scores, job.wildcards.experiment, job.step))
    for key, title in (("draft_scores", "Drafts"), ("scores", "Final captions")):
        if key in scores:
            row = ", ".join(f"{name} {100 * value:.1f}" for name, value in scores[key].items())
            logger.info("%s (%s, %s): %s", title, job.settings.dataset, scores["split"], row)
    if skipped := ", ".join(scores["skipped"]):
        logger.info("Skipped: %s. %s says why.", skipped, job.output.metrics)


def references_of(job: Job) -> dict[str, Any]:
    """Return the references of the photos that were scored, in COCO's annotation format."""
    scored = {entry["image_id"] for entry in read_json(job.input.captions)}
    photos = [
        photo
        for photo in load_photos(job.step.upstream["photos"].folder / "photos.json")
        if photo.id in scored
    ]
    texts = enumerate((photo.id, text) for photo in photos for text in photo.references)
    return {
        "format": REFERENCES_FORMAT,
        "info": {"description": job.settings.dataset},
        "images": [{"id": photo.id, "file_name": photo.file} for photo in photos],
        "annotations": [{"id": n, "image_id": x, "caption": text} for n, (x, text) in texts],
    }


def name_metrics_without_paths(image_scores: Path) -> None:
    content = read_json(image_scores, limit=None)
    for run in (content, *content["other_seeds"]):
        for part in ("metrics", "draft_metrics"):
            run[part] = without_paths(run[part])
    write_json(image_scores, content, indent=None)


run_publishing(main, snakemake)
