"""Finds out how a backbone's makers turn a photo into its input."""

from typing import Any

import numpy as np
from PIL import Image

from cvlnm.settings.stored import Preparation

COLOURS = [(0, 0, 0), (255, 255, 255), (40, 110, 230)]


def of_timm(config: dict[str, Any], size: int) -> Preparation:
    return Preparation(
        size=size, mean=config["mean"], deviation=config["std"], resampling=config["interpolation"]
    )


def of_processor(processor: Any, size: int | None) -> Preparation:
    """Measure what a processor does to plain colours, since its switches vary by family."""
    own = processor.to_dict()
    sizes = own["crop_size"] if own.get("do_center_crop") else own["size"]
    size = size or sizes.get("height") or sizes["shortest_edge"]
    black, white, mixed = (_processed(processor, colour, size) for colour in COLOURS)
    mean, deviation = -black / (white - black), 1 / (white - black)
    seen = 255 * (mixed * deviation + mean)
    flipped = seen[0] > seen[2]
    if not np.allclose(seen[::-1] if flipped else seen, COLOURS[2], atol=0.1):
        raise ValueError("its image processor does more to colours than scale and shift them")
    resample = own.get("resample")
    fields = {
        "size": size,
        "mean": _as_stated(mean, own.get("image_mean")),
        "deviation": _as_stated(deviation, own.get("image_std")),
        "channels": "bgr" if flipped else "rgb",
        "resampling": "bicubic" if resample is None else Image.Resampling(resample).name.lower(),
    }
    return Preparation.model_validate(fields)


def _processed(processor: Any, colour: tuple[int, int, int], size: int) -> np.ndarray:
    """Return the middle pixel of a processed plain photo, which no padding reaches."""
    photo = Image.new("RGB", (size, size), colour)
    pixels = processor(photo, return_tensors="pt")["pixel_values"]
    height, width = pixels.shape[-2:]
    return pixels[..., height // 2, width // 2].reshape(-1, 3)[0].double().numpy()


def _as_stated(measured: np.ndarray, stated: Any) -> list[float]:
    """Return the stated numbers if they match the measured ones, which have rounding errors."""
    if np.ndim(stated) == 1 and np.allclose(measured, stated, atol=1e-5):
        return list(stated)
    return [float(f"{value:.6g}") + 0.0 for value in measured]  # The sum turns -0.0 into 0.0.
