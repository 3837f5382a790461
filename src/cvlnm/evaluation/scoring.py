"""Runs every metric over a set of captions. A usual one that cannot run is only skipped."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import Corpus, ImageId, References, make_corpus
from cvlnm.evaluation.deliberation import measure_deliberation
from cvlnm.evaluation.measures import Measure, Metric, Outcome, Outcomes, not_english
from cvlnm.evaluation.metrics import usual_metrics
from cvlnm.evaluation.resources import Resources
from cvlnm.evaluation.tokenizers import Tokenizer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    outcomes: Mapping[str, Outcome]
    corpus: Corpus = field(repr=False)

    @property
    def measures(self) -> dict[str, Measure]:
        return {name: each for name, each in self.outcomes.items() if isinstance(each, Measure)}

    @property
    def scores(self) -> dict[str, float]:
        return {name: measure.score for name, measure in self.measures.items()}

    @property
    def truncated(self) -> dict[str, dict[str, int]]:
        """The limit and the numbers of cut texts, for each metric whose network has cut any."""
        return {name: x.truncated._asdict() for name, x in self.measures.items() if x.truncated}

    @property
    def skipped(self) -> dict[str, str]:
        """The reason and the remedy, for each metric without a score."""
        return {name: each for name, each in self.outcomes.items() if isinstance(each, str)}


def score_passes(
    passes: Mapping[str, Mapping[ImageId, str]],
    references: References,
    tokenizer: Tokenizer = "ptb",
    meteor: bool = True,
    resources: Resources | None = None,
    samples: Mapping[str, References] | None = None,
    english: bool = True,
) -> dict[str, Scores]:
    """Scores sets of raw captions, such as drafts and final ones, loading each scorer once.

    Without `resources`, the metrics that need them are left out, and not listed as skipped.
    `samples` has several captions of each image, for each pass.
    """
    corpora = [
        make_corpus(captions, references, tokenizer, (samples or {}).get(name))
        for name, captions in passes.items()
    ]
    usual = [metric for metric in usual_metrics() if resources or not metric.needs]
    metrics = [*usual, *(resources.asked if resources else ())]
    return dict(
        zip(passes, score_corpora(corpora, metrics, meteor, resources, english), strict=True)
    )


def score_corpora(
    corpora: Sequence[Corpus],
    metrics: Sequence[Metric],
    meteor: bool,
    resources: Resources | None,
    english: bool = True,
) -> list[Scores]:
    # Those that were asked for come last, and run first, since their failure ends the scoring.
    results = [_run(metric, corpora, meteor, resources, english) for metric in metrics[::-1]][::-1]
    found: list[Outcomes] = [{} for _ in corpora]
    for metric, result in zip(metrics, results, strict=True):
        for outcomes, more in zip(found, result, strict=True):
            outcomes |= {name: more[name] for name in metric.headings}
    scores = list(map(Scores, found, corpora))
    for name, cut in scores[0].truncated.items():
        message = "%s reads %d tokens of a text, so it cut %d captions and %d references."
        logger.warning(message, name, *cut.values())
    return scores


def summary(final: Scores, draft: Scores | None = None) -> dict[str, Any]:
    """What `metrics.json` and `cvlnm score --json` have in common."""
    content: dict[str, Any] = {"scores": final.scores}
    skipped = final.skipped
    if draft:
        ciders = draft.outcomes["CIDEr"], final.outcomes["CIDEr"]
        effect = Scores(measure_deliberation(draft.corpus, final.corpus, *ciders), final.corpus)
        content |= {"draft_scores": draft.scores, "deliberation": effect.scores}
        skipped |= {f"draft_{m}": why for m, why in draft.skipped.items() if m not in skipped}
        skipped |= effect.skipped
    if sources := {name: each.source for name, each in final.measures.items() if each.source}:
        content["sources"] = sources
    if counts := {name: each.count for name, each in final.measures.items() if each.count}:
        content["counts"] = counts
    of_drafts = {f"draft_{name}": cut for name, cut in draft.truncated.items()} if draft else {}
    if truncated := final.truncated | of_drafts:
        content["truncated"] = truncated
    return content | {"skipped": skipped}


def _run(
    metric: Metric,
    corpora: Sequence[Corpus],
    meteor: bool,
    resources: Resources | None,
    english: bool,
) -> list[Outcomes]:
    if metric.english_only and not english:
        return [dict.fromkeys(metric.headings, not_english(metric)) for _ in corpora]
    if resources and (measured := resources.measured.get(next(iter(metric.headings)))):
        return measured
    try:
        if "METEOR" in metric.headings and not meteor:
            raise CvlnmError("It is switched off. Set `scoring.meteor: true` to score it.")
        return list(metric.measure(corpora, **resources.supply(metric.needs) if resources else {}))
    except CvlnmError as error:
        # Or else a failed download would be stored as a finished result.
        if metric.on_request and resources and not resources.lacks(metric.needs):
            raise
        return [dict.fromkeys(metric.headings, str(error)) for _ in corpora]
