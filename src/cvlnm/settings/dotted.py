"""Converts between nested mappings and dotted keys such as `xe.epochs`, and merges mappings."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any


def leaves(values: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of nested mappings with its dotted key."""
    if not isinstance(values, Mapping):
        yield prefix.removesuffix("."), values
        return
    for key, value in values.items():
        yield from leaves(value, f"{prefix}{key}.")


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys back into nested mappings."""
    branches = (
        reduce(lambda inner, key: {key: inner}, name.split(".")[::-1], value)
        for name, value in dotted.items()
    )
    return reduce(merge, branches, {})


def merge(lower: Any, upper: Any) -> Any:
    """Merge nested mappings. Where both give a value, that of `upper` counts."""
    if not (isinstance(lower, Mapping) and isinstance(upper, Mapping)):
        return upper
    return {**lower, **{key: merge(lower.get(key), value) for key, value in upper.items()}}


def with_defaults(values: Any, defaults: Mapping[str, Any]) -> Any:
    """Add the dotted `defaults` that `values` does not give."""
    return merge(nested(defaults), values)
