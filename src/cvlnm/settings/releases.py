"""The defaults that have changed since the first release, whose results must stay valid."""

from collections.abc import Collection, Iterator
from functools import cache, reduce
from typing import Any

from cvlnm.settings import Settings
from cvlnm.settings.dotted import leaves, merge, nested
from cvlnm.settings.ineffective import ineffective_switches

_FIRST_SGD = {"batch_images": 2, "optimiser": "sgd", "learning_rate": 1e-3, "weight_decay": 5e-4}
FIRST_DEFAULTS = nested(
    {
        "model.cvlnm.context": "h2",
        "scst.average_over": 0,
        "scst.average_share": 0.1,
        "object_branch": {"iterations": 380_000, "decay_at": 350_000, "warm_up": 0, **_FIRST_SGD},
        "attribute_branch": {"iterations": 95_000, "decay_at": 87_500, **_FIRST_SGD},
    }
)
"""Keys are counted from these, so a result that the first release made keeps its key."""


def departures(settings: Settings, sections: Collection[str]) -> dict[str, Any]:
    """The values of these sections that differ from the first release's defaults."""
    values = settings.model_dump(
        mode="json",
        include=set(sections),
        exclude={"model": settings.model.unused_sections},
        exclude_defaults=True,
    )
    for key, _ in leaves(FIRST_DEFAULTS):
        _remove(values, *key.split("."))
    # A run that needs no detector may still be asked for one, which its recipe then shapes.
    unused = [
        key for key in ineffective_switches(FIRST_DEFAULTS, settings) if "_branch." not in key
    ]
    changed = {
        key: x for key, x in _changed(settings, unused).items() if key.split(".")[0] in sections
    }
    return merge(values, nested(changed))


@cache
def first_default(key: str) -> Any:
    return dict(leaves(merge(Settings().model_dump(mode="json"), FIRST_DEFAULTS))).get(key)


def kept_defaults(kept: Settings, today: Settings) -> Iterator[str]:
    """Says where a store of the first release keeps a run from today's defaults."""
    changed = _changed(today, ineffective_switches(FIRST_DEFAULTS, today))
    pairs = ((key, _value(kept, key), value) for key, value in changed.items())
    if notes := [f"{key} stays {old} (now {new})" for key, old, new in pairs if old != new]:
        yield (
            "This store keeps the first release's defaults, so that nothing trains again: "
            f"{', '.join(notes)}. Give either value in your config to end this warning."
        )


def _changed(settings: Settings, unused: Collection[str]) -> dict[str, Any]:
    """Of those settings, the ones that have an effect and another value."""
    now = ((key, first, _value(settings, key)) for key, first in leaves(FIRST_DEFAULTS))
    return {key: value for key, first, value in now if key not in unused and value != first}


def _value(settings: Settings, key: str) -> Any:
    return reduce(getattr, key.split("."), settings)


def _remove(values: dict[str, Any], key: str, *inner: str) -> None:
    if inner and key in values:
        _remove(values[key], *inner)
    if not inner or values.get(key) == {}:
        values.pop(key, None)
