"""Score the captions and their drafts against the raw references, and judge CVLNM's layout."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cvlnm.data.photos import load_photos
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import DRAFT, FINAL, Generated, read_passes
from cvlnm.evaluation.corpus import References
from cvlnm.evaluation.image_scores import write_image_scores
from cvlnm.evaluation.layout import LAYOUT_METRICS, measure_layout, sharpness
from cvlnm.evaluation.measures import Outcome
from cvlnm.evaluation.metric_inputs import asked_in, resources_of, tokenizer_for
from cvlnm.evaluation.reading import matches_english
from cvlnm.evaluation.scoring import Scores, score_passes, summary
from cvlnm.evaluation.spice_shards import join_shares
from cvlnm.files.text import read_json, write_json
from cvlnm.language.modules import module_of
from cvlnm.language.tagging import tag_captions, with_model
from cvlnm.store.job import Job, run_step
from cvlnm.store.shards import collect_shards


def main(job: Job) -> None:
    passes, photos = read_passes(job.input.captions), load_photos(job.input.photos)
    references: References = {str(photo.id): photo.references for photo in photos}
    settings = job.settings.scoring
    asked = asked_in(job.settings, job.sources)
    resources = resources_of(job.settings, job.sources, photos, job.input.tags, asked)
    if shares := collect_shards(job.step.folder, job.input.shards):
        resources = replace(resources, measured={"SPICE": join_shares(shares, len(passes))})
    samples = Generated.stored(job.input.samples, True).samples if job.input.samples else None
    text, finals = job.settings.text, passes[FINAL].values()
    tokenizer, english = tokenizer_for(job.settings, photos, finals), text.is_english
    if english and job.settings.captions:  # Another system's file may be in any language.
        english = matches_english(finals, references, job.settings.captions)
    results = score_passes(
        passes, references, tokenizer, settings.meteor, resources, samples, english
    )
    content: dict[str, Any] = {
        "split": job.step.choices["split"],
        "images": len(passes[FINAL]),
        **summary(results[FINAL], results.get(DRAFT)),
        "tokenizer": tokenizer,
        **({} if text.is_english else {"language": text.language}),
    }
    if drafts := [x for x in read_json(job.input.layouts) if x.get("weights")]:
        weights = np.concatenate([draft["weights"] for draft in drafts])
        layout = Scores(judge_layout(job, drafts, weights), [])
        content["layout"] = layout.scores | sharpness(weights)
        content["skipped"] |= layout.skipped
    write_image_scores(job.output.image_scores, results[FINAL], results.get(DRAFT))
    write_json(job.output.scores, content)


def judge_layout(
    job: Job, drafts: Sequence[Mapping[str, Any]], weights: np.ndarray
) -> Mapping[str, Outcome]:
    if not job.settings.is_tagged:
        reason = "The default taggers are for English only. Set tags.model to one for the language."
        return dict.fromkeys(LAYOUT_METRICS, reason)
    if job.settings.tags.tagger == "conllu":
        reason = "data.conllu has no tags for generated captions. Set tags.tagger to a tagger."
        return dict.fromkeys(LAYOUT_METRICS, reason)
    tagger = with_model(job.settings.tags, job.sources.get("model"))
    try:
        tags = tag_captions([draft["words"] for draft in drafts], tagger)
    except CvlnmError as error:
        return dict.fromkeys(LAYOUT_METRICS, str(error))
    labels = [module_of(tag, job.settings.modules) for caption in tags for tag in caption]
    return measure_layout(weights, np.array(labels))


run_step(main, snakemake)
