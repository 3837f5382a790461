"""The jobs that fill `results/<experiment>/` from the store."""

import logging
import shutil
from typing import Any

from cvlnm.files import read_json, write_json
from cvlnm.pipeline.job import Job
from cvlnm.pipeline.provenance import provenance

FORMAT = 1

logger = logging.getLogger(__name__)


def publish_scores(job: Job) -> None:
    shutil.copyfile(job.input.captions, job.output.captions)
    scores = read_json(job.input.scores)
    write_json(job.output.metrics, labelled(job, scores))
    for key, title in (("draft_scores", "Drafts"), ("scores", "Final captions")):
        if key in scores:
            row = ", ".join(f"{name} {100 * value:.1f}" for name, value in scores[key].items())
            logger.info("%s (%s, %s): %s", title, job.settings.dataset, scores["split"], row)
    for metric, reason in scores["skipped"].items():
        logger.warning("%s was skipped. %s To retry, add redo=scores to --config.", metric, reason)


def publish_model(job: Job) -> None:
    bookkeeping = shutil.ignore_patterns(".*")
    shutil.copytree(job.input.model, job.output.model, ignore=bookkeeping)
    shutil.copytree(job.input.detector, job.output.model / "extractor", ignore=bookkeeping)
    logger.info("The model is in %s", job.output.model)


def publish_diagnostics(job: Job) -> None:
    findings = read_json(job.input.diagnostics)
    write_json(job.output.diagnostics, labelled(job, findings))
    logger.info("Diagnostics: %s", findings)


def labelled(job: Job, results: dict[str, Any]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "experiment": job.wildcards.experiment,
        "dataset": job.settings.dataset,
        "synthetic": job.settings.demo is not None,
        **results,
        "provenance": provenance(job.step),
    }
