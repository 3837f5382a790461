"""Chooses the settings that go into a key: those that differ from their defaults.

So a new setting changes no key. Neither does a new default, if its old one is entered here.
"""

from collections.abc import Collection
from functools import cache, reduce
from typing import Any

from cvlnm.settings import Settings
from cvlnm.settings.dotted import leaves, merge, nested
from cvlnm.settings.ineffective import ineffective_switches

_SGD = {"batch_images": 2, "optimiser": "sgd", "learning_rate": 1e-3, "weight_decay": 5e-4}
FORMER_DEFAULTS = nested(
    {
        "model.cvlnm.context": "h2",
        "scst.average_over": 0,
        "scst.average_share": 0.1,
        "object_branch": {"iterations": 380_000, "decay_at": 350_000, "warm_up": 0, **_SGD},
        "attribute_branch": {"iterations": 95_000, "decay_at": 87_500, **_SGD},
    }
)
"""A key leaves these values out, in place of today's defaults."""


def non_default_settings(settings: Settings, sections: Collection[str]) -> dict[str, Any]:
    values = settings.model_dump(
        mode="json",
        include=set(sections),
        exclude={"model": settings.model.unused_sections},
        exclude_defaults=True,
    )
    # A run that needs no detector may still be asked for one, which its recipe then shapes.
    unused = [x for x in ineffective_switches(FORMER_DEFAULTS, settings) if "_branch." not in x]
    for key, former in leaves(FORMER_DEFAULTS):
        _remove(values, *(path := key.split(".")))
        if path[0] in sections and key not in unused:
            value = reduce(getattr, path, settings)
            values = merge(values, nested({key: value} if value != former else {}))
    return values


@cache
def omitted_value(key: str) -> Any:
    """Return the value that a setting has in a step whose key does not state it."""
    return dict(leaves(merge(Settings().model_dump(mode="json"), FORMER_DEFAULTS))).get(key)


def _remove(values: dict[str, Any], key: str, *inner: str) -> None:
    if inner and key in values:
        _remove(values[key], *inner)
    if not inner or values.get(key) == {}:
        values.pop(key, None)
