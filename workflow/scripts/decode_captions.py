"""Write each photo's caption and draft, and the module weights behind each word of the draft."""

from collections.abc import Sequence
from typing import Any

from cvlnm.data.images import read_or_skip
from cvlnm.data.photos import Photo, load_photos, result_entry
from cvlnm.data.vocabulary import Vocabulary, before_end
from cvlnm.evaluation.other_systems import captions_by_id, select
from cvlnm.files.progress import progress
from cvlnm.files.text import write_json
from cvlnm.runtime.usage import lap
from cvlnm.store.job import Job, logger, run_step
from cvlnm.vision.store import FeatureStore


def main(job: Job) -> None:
    entries, layouts = (read_system(job), []) if job.settings.captions else decode(job)
    write_json(job.output.layouts, layouts, indent=None)
    write_json(job.output.captions, entries)
    logger.info("Stored the captions of %d photos.", len(entries))


def decode(job: Job) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """torch is imported only here, since reading another system's file does without it."""
    from cvlnm.decoding.passes import search_for
    from cvlnm.decoding.whole_split import confidence_of_all, describe_all, module_weights
    from cvlnm.models.caption_memory import CaptionMemory
    from cvlnm.models.products import one_pass
    from cvlnm.training.caption_data import CaptionData

    data = CaptionData(job.input.photos, job.input.features, job.settings)
    model, split = data.load_model(job.input.model), data.split(job.step.choices["split"])
    if job.input.memory:
        model.caption_memory = CaptionMemory.load(job.input.memory)
    search = search_for(model, job.settings.decoding)
    with lap("decoded", len(split)), one_pass(model, data.hardware.dtype):
        places = progress(range(len(split)), "Decoding")
        captions = describe_all(model, split, places, search)
        weights = module_weights(model, split, captions.draft)
        is_rated = job.step.choices.get("confidence")
        ratings = confidence_of_all(model, split, captions.final) if is_rated else []
    entries, layouts = [], []
    for photo, draft, final in zip(split.photos, *(x.tolist() for x in captions), strict=True):
        first = {"draft": model.vocabulary.decode(draft)} if model.deliberator else {}
        entries.append(result_entry(photo, caption=model.vocabulary.decode(final), **first))
        layouts.append({"ids": [before_end(draft), before_end(final)]})
    for entry, rating in zip(entries, ratings, strict=bool(ratings)):
        entry["confidence"] = rating
    for layout, own in zip(layouts, weights, strict=bool(weights)):
        layout |= weights_by_word(model.vocabulary, layout["ids"][0], own)
    return entries, layouts


def weights_by_word(vocabulary: Vocabulary, ids: list[int], weights: Any) -> dict[str, Any]:
    spelling = [(word, at) for word, at in vocabulary.spelling(ids, vocabulary.words_of(ids)) if at]
    means = [weights[places].mean(0).tolist() for _, places in spelling]
    return {"words": [word for word, _ in spelling], "weights": means}


def read_system(job: Job) -> list[dict[str, Any]]:
    photos = load_photos(job.input.photos)
    file, split = job.sources["system"], job.step.choices["split"]
    scored = not_skipped(job, [photo for photo in photos if photo.split == split])
    everywhere, wanted = ({str(x.id): x.file for x in some} for some in (photos, scored))
    captions = select(captions_by_id(file, everywhere), file, wanted, f"the {split} split")
    return [result_entry(photo, caption=captions[str(photo.id)]) for photo in scored]


def not_skipped(job: Job, photos: Sequence[Photo]) -> Sequence[Photo]:
    """Return the photos that a model is scored on, found without extracting their features."""
    if job.input.features:
        store = FeatureStore(job.input.features)
        return [photo for photo in photos if photo.id in store]
    if folder := job.sources.get("images"):
        return [photo for photo in photos if read_or_skip(folder / photo.file)]
    return photos


run_step(main, snakemake)
