"""Tells whether an imported array holds regions in rows. Files do not name their axes."""

import numpy as np

MAX_ASPECT = 3
BOX_SLACK = 1.1


def region_rows(
    features: np.ndarray, boxes: np.ndarray | None, size: tuple[int, int]
) -> tuple[np.ndarray, str | None]:
    """Return [regions, width] and any warning. Raise a `ValueError` if the layout looks wrong."""
    if features.ndim < 2 or not features.size:
        raise ValueError(f"their shape is {features.shape}")
    rows = features.reshape(-1, features.shape[-1])
    if boxes is None:
        return rows, _check_shape(features.shape)
    if boxes.shape != (len(rows), 4):
        raise ValueError(
            f"{len(rows)} regions have boxes of the shape {boxes.shape}; save the features, "
            f"now {features.shape}, as regions x width, and the boxes as regions x 4"
        )
    return rows, _warning_about_boxes(boxes, size)


def _check_shape(shape: tuple[int, ...]) -> str | None:
    def refusal(kind: str) -> ValueError:
        return ValueError(
            f"their shape {shape} looks {kind}; save one photo's as regions x width, "
            "or give each region a box if the shape is right"
        )

    axes, width = [length for length in shape[:-1] if length > 1], shape[-1]
    match axes:
        case [regions] if regions > width:
            if _is_usual_width(regions) and not _is_usual_width(width):
                raise refusal("transposed")
            return "The last axis is taken for the width. If they are transposed, turn them."
        case [first, second] if first != second:
            if first > max(second, width) and (second == width or _is_usual_width(first)):
                raise refusal("like a map with its channels first")
            if max(axes) > MAX_ASPECT * min(axes):
                raise refusal("like a batch of photos")
            return "They are taken for one photo's grid. If they are a batch, save each alone."
        case [_, _, _, *_]:
            raise refusal("like a batch of maps")
    return None


def _is_usual_width(length: int) -> bool:
    return length >= 128 and length % 32 == 0


def _warning_about_boxes(boxes: np.ndarray, size: tuple[int, int]) -> str | None:
    """Return a warning if the boxes look wrong. It is no error, since no model reads them."""
    if (boxes[:, 2:] < boxes[:, :2]).any():
        return "Some boxes end before they start. Save them as left, top, right, bottom."
    if all(size) and (boxes[:, 2:] > BOX_SLACK * np.array(size)).any():
        return "Some boxes leave the photo. Check their scale, and the row's width and height."
    return None
