"""Chooses the photos of a report, and gathers what it shows of each."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from PIL import Image

from cvlnm.data.photos import Photo
from cvlnm.decoding.explanation import Attention, Explanation
from cvlnm.files.digests import fingerprint
from cvlnm.reporting.photo_embedding import embedded

SAMPLE, EXTREMES = 100, 10
LONGEST_SIDE, QUALITY = 384, 70
REFERENCES, CHARACTERS = 10, 400
REGIONS = 3


def choose_photos(scores: Mapping[str, float]) -> dict[str, str]:
    """Return the photos to show, each with its group. Every experiment draws the same sample."""
    ranked = sorted(scores, key=lambda image: (scores[image], image))
    extremes = min(EXTREMES, len(ranked) // 4)
    chosen = dict.fromkeys(sorted(scores, key=lambda image: fingerprint(image))[:SAMPLE], "sample")
    chosen |= dict.fromkeys(ranked[:extremes], "worst")
    return chosen | dict.fromkeys(ranked[::-1][:extremes], "best")


def card(
    photo: Photo,
    picture: Image.Image | None,
    boxes: np.ndarray,
    size: tuple[int, int],
    explanation: Explanation,
    deliberates: bool,
) -> dict[str, Any]:
    """Return a photo's card. `size` is that of the photo in which `boxes` were found, or zeros."""
    size = size if all(size) or not picture else picture.size
    shares = 100 * boxes / ([*size, *size] if all(size) else np.nan)
    draft, final = ([_word(word, shares) for word in words] for words in explanation)
    before, after = ([word.word for word in words] for words in explanation)
    for change, *span in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        for word in (*draft[span[0] : span[1]], *final[span[2] : span[3]]):
            word["changed"] = change != "equal"
    return _about(photo, picture) | {"draft": draft, "final": final if deliberates else None}


def plain_card(photo: Photo, picture: Image.Image | None, caption: str) -> dict[str, Any]:
    """Return the card of a caption from a file, whose words cannot be explained."""
    return _about(photo, picture) | {"draft": [], "final": None, "caption": caption}


def _about(photo: Photo, picture: Image.Image | None) -> dict[str, Any]:
    return {
        "id": _shortened(str(photo.id)),
        "picture": picture and embedded(picture, LONGEST_SIDE, QUALITY),
        "references": [_shortened(text) for text in photo.references[:REFERENCES]],
        "more_references": max(0, len(photo.references) - REFERENCES),
    }


def _word(attention: Attention, boxes: np.ndarray) -> dict[str, Any]:
    weights = attention.regions or []
    best = [at for at in np.argsort(weights)[::-1][:REGIONS] if np.isfinite(boxes[at]).all()]
    return {
        "text": _shortened(attention.word, 40),
        "before": _shortened(attention.before, 40),
        "after": _shortened(attention.after, 40),
        "module": attention.module,
        "triplet": attention.triplet and _shortened(" → ".join(attention.triplet), 120),
        "regions": [_rounded([*boxes[at].clip(0, 100), 100 * weights[at]]) for at in best],
        "draft": _rounded([100 * weight for weight in (attention.draft or [])[1:]]),
    }


def _rounded(values: Sequence[float]) -> list[float]:
    return [round(float(value), 1) for value in values]


def _shortened(text: str, limit: int = CHARACTERS) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"
