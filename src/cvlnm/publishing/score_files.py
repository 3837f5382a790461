"""Writes the files from which others can repeat and compare an experiment's scores."""

from collections.abc import Sequence
from pathlib import Path

from cvlnm.data.photos import load_photos
from cvlnm.evaluation.experiments import REFERENCES_FORMAT
from cvlnm.evaluation.image_scores import join_image_scores
from cvlnm.files.private_paths import without_paths
from cvlnm.files.text import read_json, write_json


def write_references(file: Path, photos: Path, captions: Path, dataset: str) -> None:
    """Write the references of the photos that have a caption, in COCO's annotation format."""
    ids = {entry["image_id"] for entry in read_json(captions)}
    scored = [photo for photo in load_photos(photos) if photo.id in ids]
    texts = enumerate((photo.id, text) for photo in scored for text in photo.references)
    content = {
        "format": REFERENCES_FORMAT,
        "info": {"description": dataset},
        "images": [{"id": photo.id, "file_name": photo.file} for photo in scored],
        "annotations": [{"id": n, "image_id": x, "caption": text} for n, (x, text) in texts],
    }
    write_json(file, content, indent=None)


def write_public_image_scores(file: Path, of_seeds: Sequence[Path]) -> None:
    """Join each seed's scores of each photo, with no private paths in the metrics' names."""
    join_image_scores(file, of_seeds)
    content = read_json(file, limit=None)
    for run in (content, *content["other_seeds"]):
        for part in ("metrics", "draft_metrics"):
            run[part] = without_paths(run[part])
    write_json(file, content, indent=None)
