"""Score the rated captions by each metric, and correlate the scores with the ratings."""

from dataclasses import replace

from cvlnm.data.photos import load_photos
from cvlnm.evaluation.agreement import agreement_table, measure_agreement
from cvlnm.evaluation.metric_inputs import asked_in, resources_of, tokenizer_for
from cvlnm.evaluation.ratings import read_ratings
from cvlnm.evaluation.reading import matches_english
from cvlnm.evaluation.reference_files import ReferenceSet
from cvlnm.files.text import write_json
from cvlnm.store.job import Job, logger, run_step


def main(job: Job) -> None:
    settings, photos = job.settings.scoring, load_photos(job.input.photos)
    references = ReferenceSet.of(photos)
    rated = read_ratings(job.sources["ratings"], references)
    asked = asked_in(job.settings, job.sources)
    resources = resources_of(job.settings, job.sources, photos, job.input.tags, asked)
    if not job.input.tags:
        resources = replace(resources, tagger=None, option_for=option_for)
    captions = [pair.caption for pair in rated]
    content = measure_agreement(
        rated,
        references.texts,
        tokenizer_for(job.settings, photos, captions),
        settings.meteor,
        resources,
        job.settings.text.is_english
        and matches_english(captions, references.texts, job.sources["ratings"]),
    )
    write_json(job.output.agreement, content | {"dataset": job.settings.dataset})
    logger.info("%s\nThe figures are in %s", agreement_table(content), job.output.agreement)


def option_for(need: str) -> str:
    return "by listing a recall in scoring.metrics" if need == "tagger" else f"data.{need}"


run_step(main, snakemake)
