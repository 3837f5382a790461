"""CLIPScore and RefCLIPScore (Hessel et al. 2021), with CLIP or any other dual encoder."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import batched, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cvlnm.evaluation.corpus import Corpus, ImageId
from cvlnm.evaluation.measures import (
    AT_ONCE,
    NEEDS_PHOTOS,
    ON_DEVICE,
    Metric,
    Outcomes,
    Truncated,
    mean,
)
from cvlnm.settings import RuntimeSettings

if TYPE_CHECKING:
    from cvlnm.evaluation.encoders import DualEncoder

PROMPT = "A photo depicts "
WEIGHT = 2.5


def measure_clip_score(
    corpora: Iterable[Corpus], model: str, images: Mapping[ImageId, Path], runtime: RuntimeSettings
) -> Iterator[Outcomes]:
    from cvlnm.evaluation.encoders import DualEncoder
    from cvlnm.runtime.hardware import Hardware

    encoder = DualEncoder(model, Hardware.choose(runtime))
    for corpus in corpora:
        rows = [x for some in batched(corpus, AT_ONCE) for x in _cosines(encoder, some, images)]
        of_photo, of_references = np.array(rows).T
        alone, joint = from_cosines(of_photo, of_references, is_clip=encoder.family == "clip")
        cut = Truncated.of(
            corpus, encoder.limit, lambda texts: encoder.lengths([PROMPT + x for x in texts])
        )
        # CLIPScore itself reads no references.
        of_captions = cut._replace(references=0) if cut and cut.captions else None
        yield {
            "CLIPScore": replace(mean(alone), truncated=of_captions),
            "RefCLIPScore": replace(mean(joint), truncated=cut),
        }


def from_cosines(
    of_photo: np.ndarray, of_references: np.ndarray, is_clip: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The paper cuts cosines at zero, which CLIP's hardly ever reach.

    Other models' are often negative. A cut would tie those, and they have no harmonic mean.
    """
    alone = WEIGHT * of_photo
    if not is_clip:
        return alone, (alone + of_references) / 2
    alone, nearest = alone.clip(0), of_references.clip(0)
    return alone, 2 * alone * nearest / (alone + nearest).clip(np.finfo(float).tiny)


def _cosines(
    encoder: "DualEncoder", corpus: Corpus, images: Mapping[ImageId, Path]
) -> Iterator[tuple[float, float]]:
    """Yield each caption's similarity to its photo, and to its nearest reference."""
    photos = encoder.photos([images[entry.image] for entry in corpus])
    texts = [PROMPT + text for x in corpus for text in (x.raw_caption, *x.raw_references)]
    vectors = iter(encoder.texts(texts))
    for entry, photo in zip(corpus, photos, strict=True):
        caption, *references = islice(vectors, 1 + len(entry.raw_references))
        yield float(caption @ photo), max(float(caption @ each) for each in references)


METRIC = Metric(
    {"CLIPScore": "CLIPScore", "RefCLIPScore": "RefCLIPScore"},
    measure_clip_score,
    needs=NEEDS_PHOTOS | ON_DEVICE,
    version=2,
    on_request="CLIPScore",
    model="openai/clip-vit-base-patch32",
    streams=True,
    english_only=True,
)
