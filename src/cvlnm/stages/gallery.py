"""The photos of a report, with what the model attended to as it wrote each word."""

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
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Evaluation, Sources
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.step import Step


class Gallery(Evaluation):
    rule = "gather_gallery"
    reads = (
        "demo",
        "photos",
        "features",
        "captions",
        "captions.layouts",
        "scores.image_scores",
        "model",
    )
    outputs = {"gallery": "gallery.json"}
    code = ("reporting/gallery", "decoding/explanation")
    runtime, on_device = "30m", True

    def sources(self, plan: Plan, view: str) -> Sources:
        return inputs_of(plan).photos() if inputs_of(plan).has_photos else {}

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        is_needed = not (plan.settings.captions and name in ("features", "model"))
        return super().earlier(plan, view, name) if is_needed else None

    def uses_device(self, step: Step) -> bool:
        return not step.settings.captions

    def run(self, job: Job) -> None:
        from cvlnm.reporting.gallery import choose_photos

        scores = read_image_scores(job.input.image_scores)
        chosen = choose_photos(ciders := cider_by_image(scores))
        cards = (_plain_cards if job.settings.captions else _explained_cards)(job, list(chosen))
        rated = [
            card | {"score": ciders[image], "group": group}
            for card, (image, group) in zip(cards, chosen.items(), strict=True)
        ]
        write_json(job.output.gallery, rated, indent=None)


def _plain_cards(job: Job, images: Sequence[str]) -> Iterator[dict[str, Any]]:
    from cvlnm.reporting.gallery import plain_card

    photos = {str(photo.id): photo for photo in load_photos(job.input.photos)}
    captions = read_passes(job.input.captions)[FINAL]
    return (plain_card(photos[x], _picture(job, photos[x]), captions[x]) for x in images)


def _explained_cards(job: Job, images: Sequence[str]) -> Iterator[dict[str, Any]]:
    from cvlnm.decoding.passes import cut_off_module
    from cvlnm.decoding.whole_split import explain_all
    from cvlnm.reporting.gallery import card
    from cvlnm.stages.shared.captioner import ModelInputs

    inputs = ModelInputs(job)
    split, deliberates = inputs.split(job.step.choices["split"]), job.settings.model.deliberate
    place_of = {str(photo.id): place for place, photo in enumerate(split.photos)}
    places = [place_of[image] for image in images]
    cut_off_module(model := inputs.model(), job.settings.decoding)
    explanations = explain_all(model, split, places, _caption_ids(job, model.vocabulary))
    for place, explanation in zip(places, explanations, strict=True):
        photo = split.photos[place]
        boxes, size = inputs.store.read(photo.id, "boxes"), inputs.store.size(photo.id)
        yield card(photo, _picture(job, photo), boxes, size, explanation, deliberates)


def _caption_ids(job: Job, vocabulary: Vocabulary) -> list[list[list[int]]]:
    """Return each caption's stored token ids, since pieces can spell one text in many ways.

    The first release stored no ids. It had no pieces either, so its words are encoded again.
    """
    if ids := [layout["ids"] for layout in read_json(job.input.layouts) if "ids" in layout]:
        return ids
    return [
        [vocabulary.encode(x.get(key, x["caption"]).split(" ")) for key in ("draft", "caption")]
        for x in read_json(job.input.captions)
    ]


def _picture(job: Job, photo: Photo) -> Image.Image | None:
    folder = job.optional_source("images")
    return read_or_skip(folder / photo.file, True, "") if folder else None


STAGE = Gallery()
