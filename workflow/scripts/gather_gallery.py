"""Choose photos by their scores, and explain each word of their captions."""

from collections.abc import Iterator, Sequence
from typing import Any

from PIL import Image

from cvlnm.data.images import read_or_skip
from cvlnm.data.photos import Photo, load_photos
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.evaluation.caption_files import FINAL, read_passes
from cvlnm.evaluation.comparison import cider_by_image
from cvlnm.evaluation.image_scores import read_image_scores
from cvlnm.files.text import read_json, write_json
from cvlnm.reporting.gallery import card, choose_photos, plain_card
from cvlnm.store.job import Job, run_step


def main(job: Job) -> None:
    scores = read_image_scores(job.input.image_scores)
    chosen = choose_photos(ciders := cider_by_image(scores))
    cards = (plain_cards if job.settings.captions else explained_cards)(job, list(chosen))
    rated = [
        content | {"score": ciders[image], "group": group}
        for content, (image, group) in zip(cards, chosen.items(), strict=True)
    ]
    write_json(job.output.gallery, rated, indent=None)


def plain_cards(job: Job, images: Sequence[str]) -> Iterator[dict[str, Any]]:
    photos = {str(photo.id): photo for photo in load_photos(job.input.photos)}
    captions = read_passes(job.input.captions)[FINAL]
    return (plain_card(photos[x], picture(job, photos[x]), captions[x]) for x in images)


def explained_cards(job: Job, images: Sequence[str]) -> Iterator[dict[str, Any]]:
    """torch is imported only here, since the gallery of another system does without it."""
    from cvlnm.decoding.passes import cut_off_module
    from cvlnm.decoding.whole_split import explain_all
    from cvlnm.training.caption_data import CaptionData

    data = CaptionData(job.input.photos, job.input.features, job.settings)
    split, deliberates = data.split(job.step.choices["split"]), job.settings.model.deliberate
    place_of = {str(photo.id): place for place, photo in enumerate(split.photos)}
    places = [place_of[image] for image in images]
    model = data.load_model(job.input.model)
    cut_off_module(model, job.settings.decoding)
    explanations = explain_all(model, split, places, caption_ids(job, model.vocabulary))
    for place, explanation in zip(places, explanations, strict=True):
        photo = split.photos[place]
        boxes, size = data.store.read(photo.id, "boxes"), data.store.size(photo.id)
        yield card(photo, picture(job, photo), boxes, size, explanation, deliberates)


def caption_ids(job: Job, vocabulary: Vocabulary) -> list[list[list[int]]]:
    """Return each caption's stored token ids, since pieces can spell one text in many ways.

    Layouts without ids come from a model of whole words, which are encoded again.
    """
    if ids := [layout["ids"] for layout in read_json(job.input.layouts) if "ids" in layout]:
        return ids
    return [
        [vocabulary.encode(x.get(key, x["caption"]).split(" ")) for key in ("draft", "caption")]
        for x in read_json(job.input.captions)
    ]


def picture(job: Job, photo: Photo) -> Image.Image | None:
    folder = job.sources.get("images")
    return read_or_skip(folder / photo.file) if folder else None


run_step(main, snakemake)
