"""Cuts a run down to a preflight: a slice of its photos and short trainings, at the real sizes.

The slice is part of its steps' keys, so no real run can take their results or checkpoints.
"""

from typing import Any

from cvlnm.settings import Settings
from cvlnm.settings.section import Section

TRAINING_BATCHES, OTHER_PHOTOS, HELD_OUT_PHOTOS = 4, 50, 10
ITERATIONS, EPOCHS = 12, 2
ON_A_GPU = 8
"""A GPU gets this many times as much work, since it takes longer to warm up and less to do it."""


def shortened(settings: Settings) -> Settings:
    """Return the settings with short trainings, one seed, and few shards."""
    iterations = ITERATIONS * _scale(settings)
    return settings.model_copy(
        update={
            "seed": 0,
            "object_branch": _at_most(settings.object_branch, iterations=iterations),
            "attribute_branch": _at_most(settings.attribute_branch, iterations=iterations),
            "features": _at_most(settings.features, shards=1),
            "tags": _at_most(settings.tags, shards=2),
            "xe": _at_most(settings.xe, epochs=EPOCHS, deliberator_epochs=EPOCHS),
            "scst": _at_most(settings.scst, epochs=EPOCHS),
            "scoring": _at_most(settings.scoring, spice_shards=2),
        }
    )


def slice_of(settings: Settings, on_cluster: bool) -> dict[str, Any]:
    """Return the photos of each split, and where they are computed, since that is on trial too."""
    batch = max(settings.xe.batch_images, settings.scst.batch_images)
    photos = {"train": TRAINING_BATCHES * batch, "val": OTHER_PHOTOS, "test": OTHER_PHOTOS}
    photos["held_out"] = HELD_OUT_PHOTOS
    where = {"on_cluster": on_cluster, **settings.runtime.model_dump(mode="json")}
    return {part: count * _scale(settings) for part, count in photos.items()} | {"where": where}


def _scale(settings: Settings) -> int:
    return ON_A_GPU if settings.runtime.device == "cuda" else 1


def _at_most[S: Section](section: S, **limits: int) -> S:
    lower = {name: x for name, x in limits.items() if (getattr(section, name) or 0) > x}
    return section.model_copy(update=lower)
