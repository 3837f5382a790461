"""Finds the photos that a model learnt from, in the steps behind it."""

from cvlnm.data.boxes import BoxSet
from cvlnm.data.photos import load_photos
from cvlnm.data.training_photos import TrainingPhotos
from cvlnm.store.feature_reuse import photo_digests
from cvlnm.store.step import Step


def training_photos_of(model: Step) -> TrainingPhotos:
    """Return the training photos of the captioner, of its detector and of any model before it."""
    found, steps = TrainingPhotos(), model.ancestry
    for folder in {step.settings.given_model for step in steps}:
        if earlier := folder and TrainingPhotos.load(folder):
            found.add(earlier.digests, earlier.unlisted_datasets)
    stores = (step for step in steps if step.name == "features")
    for features in (x for x in stores if x.upstream["photos"].name != "box_photos"):
        photos = load_photos(features.upstream["photos"].folder / "photos.json")
        by_id = photo_digests(features, photos)
        train, held_out = set[str](), set[str]()
        for photo in photos:
            marks = filter(None, (by_id.get(str(photo.id)), photo.digest))
            (train if photo.split == "train" else held_out).update(marks)
        for boxes in (step for step in features.ancestry if step.name == "visual_genome"):
            train |= {image.digest for image in BoxSet.load(boxes.folder / "boxes.json").train}
        # A benchmark's published splits share a few copies, which its own models are scored on.
        found.add(train - held_out, () if by_id else [features.settings.dataset])
    return found
