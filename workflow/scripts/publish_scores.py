"""Copy the captions, and write their references and their scores, over all seeds if several."""

import shutil

from cvlnm.evaluation.image_scores import FILE_NAME
from cvlnm.evaluation.seeds import over_seeds
from cvlnm.files.text import read_json, write_json
from cvlnm.publishing.labels import labelled
from cvlnm.publishing.score_files import write_public_image_scores, write_references
from cvlnm.store.job import Job, logger, run_publishing


def main(job: Job) -> None:
    shutil.copyfile(job.input.captions, job.output.captions)
    write_references(
        job.output.references, job.input.photos, job.input.captions, job.settings.dataset
    )
    of_seeds = [file.with_name(FILE_NAME) for file in job.input.seeds]
    write_public_image_scores(job.output.image_scores, of_seeds or [job.input.image_scores])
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


run_publishing(main, snakemake)
