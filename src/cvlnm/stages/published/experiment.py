"""An experiment's scores, model, samples, diagnostics and report."""

import logging
import shutil
from pathlib import Path
from typing import Any

from cvlnm.data.photos import load_photos
from cvlnm.evaluation.experiments import METRICS_FORMAT, REFERENCES_FORMAT
from cvlnm.evaluation.image_scores import FILE_NAME, join_image_scores
from cvlnm.evaluation.seeds import over_seeds
from cvlnm.files.edits import renewing
from cvlnm.files.private_paths import without_paths
from cvlnm.files.text import read_json, write_json
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.stages.published.model_card import write_model_card
from cvlnm.stages.published.model_folder import OWN_NAMES, assemble_model
from cvlnm.stages.published.training_photos import training_photos_of
from cvlnm.stages.shared.training import trainings_behind
from cvlnm.store.job import Job
from cvlnm.store.provenance import provenance

logger = logging.getLogger(__name__)


def _references(job: Job) -> dict[str, Any]:
    """Of the photos that were scored, in COCO's annotation format."""
    scored = {entry["image_id"] for entry in read_json(job.input.captions)}
    photos = [
        photo
        for photo in load_photos(job.step.upstream["photos"].file("photos"))
        if photo.id in scored
    ]
    texts = enumerate((photo.id, text) for photo in photos for text in photo.references)
    return {
        "format": REFERENCES_FORMAT,
        "info": {"description": job.settings.dataset},
        "images": [{"id": photo.id, "file_name": photo.file} for photo in photos],
        "annotations": [{"id": n, "image_id": x, "caption": text} for n, (x, text) in texts],
    }


def _name_metrics_without_paths(image_scores: Path) -> None:
    content = read_json(image_scores, limit=None)
    for run in (content, *content["other_seeds"]):
        for part in ("metrics", "draft_metrics"):
            run[part] = without_paths(run[part])
    write_json(image_scores, content, indent=None)


def publish_scores(job: Job) -> None:
    shutil.copyfile(job.input.captions, job.output.captions)
    write_json(job.output.references, _references(job), indent=None)
    of_seeds = [file.with_name(FILE_NAME) for file in job.input.seeds]
    join_image_scores(job.output.image_scores, of_seeds or [job.input.image_scores])
    _name_metrics_without_paths(job.output.image_scores)
    scores = read_json(job.input.scores)
    if job.input.seeds:
        runs = [read_json(file) for file in job.input.seeds]
        scores["over_seeds"] = over_seeds(job.settings.seeds, runs)
    write_json(job.output.metrics, labelled(job, scores))
    for key, title in (("draft_scores", "Drafts"), ("scores", "Final captions")):
        if key in scores:
            row = ", ".join(f"{name} {100 * value:.1f}" for name, value in scores[key].items())
            logger.info("%s (%s, %s): %s", title, job.settings.dataset, scores["split"], row)
    if skipped := ", ".join(scores["skipped"]):
        logger.info("Skipped: %s. %s says why.", skipped, job.output.metrics)


def publish_model(job: Job) -> None:
    decoding = DecodingSettings(**job.params.decoding)
    # Or else a later run could find it after a failure, and not set the folder aside.
    job.input.set_aside.unlink()
    with renewing(job.output.model, OWN_NAMES) as folder:
        assemble_model(folder, job.input.model, job.input.extractor or None, decoding)
        write_json(folder / "provenance.json", without_paths(provenance(job.step)))
        training_photos_of(job.step).save(folder)
        write_model_card(folder, job.wildcards.experiment, job.step, decoding)
    logger.info("The model is in %s", job.output.model)


def publish_samples(job: Job) -> None:
    shutil.copyfile(job.input.samples, job.output.samples)
    logger.info("The captions are in %s", job.output.samples)


def publish_diagnostics(job: Job) -> None:
    findings = read_json(job.input.diagnostics)
    write_json(job.output.diagnostics, labelled(job, findings))
    logger.info("Diagnostics: %s", findings)


def publish_report(job: Job) -> None:
    from cvlnm.reporting.report import OtherSystem, render_report  # matplotlib imports slowly.

    records = {x.stage.title: read_json(x.file("record")) for x in trainings_behind(job.step)}
    others = [
        OtherSystem.read(name, file.parent, job.input.metrics.parent)
        for name, file in zip(job.params.others, job.input.others, strict=True)
    ]
    metrics, cards = read_json(job.input.metrics), read_json(job.input.gallery)
    page = render_report(metrics, records, cards, others)
    job.output.report.write_text(page, encoding="utf-8")
    logger.info("The report is %s", job.output.report)


def labelled(job: Job, results: dict[str, Any]) -> dict[str, Any]:
    file, model = job.settings.captions, job.settings.trained_model
    content = {
        "format": METRICS_FORMAT,
        "experiment": job.wildcards.experiment,
        "dataset": job.settings.dataset,
        "synthetic": job.settings.demo is not None,
        **({"captions_file": file.name} if file else {}),
        **({"trained_model": True} if model else {}),
        **results,
        "provenance": provenance(job.step),
    }
    return without_paths(content)
