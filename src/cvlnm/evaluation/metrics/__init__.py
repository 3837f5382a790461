"""The metrics. Each file here declares one, or a family that is computed together, as `METRIC`."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules

from cvlnm.evaluation.measures import Metric

# The first release's scores, in their order. Never add one: its absence is what renews the store.
_RELEASED = (
    *("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SPICE", "WMD"),
    *("CHAIRs", "CHAIRi", "noun_recall", "adjective_recall", "verb_recall", "preposition_recall"),
    *("quantifier_recall", "bad_endings"),
)


def _declared() -> list[Metric]:
    found = [import_module(f"{__name__}.{file.name}").METRIC for file in iter_modules(__path__)]
    names = [name for metric in found for name in metric.headings]
    if twice := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"Two files of {__name__} declare {min(twice)}. Rename one's score.")
    return sorted(found, key=lambda metric: min(map([*_RELEASED, *names].index, metric.headings)))


METRICS = _declared()
FORMULAS = {metric.formula.name: metric.formula for metric in METRICS}


def usual_metrics() -> list[Metric]:
    return [metric for metric in METRICS if not metric.on_request]


def versions(asked: Iterable[Metric] = ()) -> dict[str, int]:
    """Return the version of each score that is new or has changed, for the store's keys.

    A metric that is off adds nothing, so declaring one leaves the stored scores valid.
    """
    current = {name: x.version for x in (*usual_metrics(), *asked) for name in x.headings}
    return {name: n for name, n in current.items() if n != 1 or name not in _RELEASED}
