"""How a user names a metric: `BERTScore`, `CLIPScore@MODEL`, `diversity` or `file:function`."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import Metric, Outcomes
from cvlnm.evaluation.metrics import METRICS
from cvlnm.evaluation.own_metrics import OWN_NAME, own_metric
from cvlnm.settings.messages import suggest

type Locate = Callable[[str], str | Path]
"""Turns a model's name into its folder, or else leaves it as a name on the Hub."""


def asked_metrics(names: Iterable[str], locate: Locate = str) -> list[Metric]:
    """Each once, and without the usual ones, which need no asking."""
    found = (metric for name in names for metric in _named(name, locate) if metric.on_request)
    return list({tuple(metric.headings): metric for metric in found}.values())


def metric_of_score(name: str, locate: Locate = str) -> Metric:
    """The one that has this key in its results."""
    found = _named(name, locate)
    for metric in (metric for metric in found if name in metric.headings):
        return metric
    keys = ", ".join(key for metric in found for key in metric.headings)
    raise CvlnmError(f"{name} is not the key of one score. Choose from: {keys}.")


def _named(name: str, locate: Locate) -> list[Metric]:
    score, at, model = name.partition("@")
    found = [x for x in METRICS if score and score in (x.on_request, *x.headings)]
    if not found and OWN_NAME.fullmatch(name):
        return [own_metric(name)]
    if not found:
        known = dict.fromkeys(key for x in METRICS for key in (x.on_request, *x.headings) if key)
        raise CvlnmError(
            f"There is no metric {score!r}. {suggest(score, known)} Name your own as file:function."
        )
    if at and not (model and all(metric.model for metric in found)):
        raise CvlnmError(f"{name}: only CLIPScore and BERTScore take a model, after the @.")
    return [_with_model(x, model or x.model, locate) if x.model else x for x in found]


def _with_model(metric: Metric, model: str, locate: Locate) -> Metric:
    """Another model than the usual one is named in each key and heading."""
    key, heading = ("", "") if model == metric.model else (f"@{model}", f" ({model})")
    place = re.sub(r":\d+$", "", model)  # BERTScore's layer may follow.
    measure = partial(metric.measure, model=f"{locate(place)}{model.removeprefix(place)}")
    headings = {name + key: text + heading for name, text in metric.headings.items()}
    return metric._replace(
        headings=headings,
        model=place,
        measure=partial(_keyed, measure, key),
        english_only=metric.english_only and place == metric.model,
    )


def _keyed(
    measure: Callable[..., Iterable[Outcomes]], key: str, corpora: Iterable[Corpus], **needs: Any
) -> Iterator[Outcomes]:
    for outcomes in measure(corpora, **needs):
        yield {name + key: outcome for name, outcome in outcomes.items()}
