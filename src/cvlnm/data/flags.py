"""The marks by which public data sets say that a record is not to be used."""

from collections.abc import Iterable, Mapping
from typing import Any

CAPTION_FLAGS = ("is_precanned", "is_rejected")
"""VizWiz marks with these its stock sentence for a photo too poor to describe, and spam."""
BOX_FLAGS = ("iscrowd", "ignore")
"""These mark a box around many objects, and a box that is not to be learnt or scored."""
LEFT_OUT = f"marked {' or '.join(CAPTION_FLAGS)}"


def is_flagged(record: Mapping[str, Any], flags: Iterable[str] = CAPTION_FLAGS) -> bool:
    return any(_is_set(flag, record[flag]) for flag in flags if flag in record)


def _is_set(flag: str, value: Any) -> bool:
    """Read a flag as true or false, also where a table holds it as text."""
    text = "" if value is None else str(value).strip().lower()
    if text in ("true", "1", "1.0", "yes"):
        return True
    if text in ("false", "0", "0.0", "no", ""):
        return False
    raise ValueError(f"`{flag}` must be true or false, not {value!r:.60}")
