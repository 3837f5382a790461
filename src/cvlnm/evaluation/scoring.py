"""Runs every metric over a set of captions. One that cannot run does not stop the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.coco import measure_overlap
from cvlnm.evaluation.corpus import Corpus, ImageId, References, make_corpus
from cvlnm.evaluation.deliberation import measure_deliberation
from cvlnm.evaluation.endings import measure_endings
from cvlnm.evaluation.measures import Measure, Outcome
from cvlnm.evaluation.meteor import measure_meteor
from cvlnm.evaluation.recall import RECALLS
from cvlnm.evaluation.resources import Resources, Scorer
from cvlnm.evaluation.tokenizers import Tokenizer

METRICS = (
    *("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SPICE", "WMD"),
    *("CHAIRs", "CHAIRi", *RECALLS, "bad_endings"),
)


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
    def skipped(self) -> dict[str, str]:
        """The reason and the remedy, for each metric without a score."""
        return {name: each for name, each in self.outcomes.items() if isinstance(each, str)}


def score_passes(
    passes: Mapping[str, Mapping[ImageId, str]],
    references: References,
    tokenizer: Tokenizer = "ptb",
    meteor: bool = True,
    resources: Resources | None = None,
) -> dict[str, Scores]:
    """Scores sets of raw captions, such as drafts and final ones, loading each scorer once.

    Without `resources`, the metrics that need them are left out, and not listed as skipped.
    """
    corpora = [make_corpus(captions, references, tokenizer) for captions in passes.values()]
    found = [measure_overlap(corpus) | measure_endings(corpus) for corpus in corpora]
    scorers: dict[tuple[str, ...], Scorer] = {("METEOR",): measure_meteor if meteor else _no_meteor}
    for metrics, scorer in (scorers | (resources.scorers() if resources else {})).items():
        for outcomes, more in zip(found, _attempt(scorer, metrics, corpora), strict=True):
            outcomes |= more
    return {
        name: Scores({metric: outcomes[metric] for metric in METRICS if metric in outcomes}, corpus)
        for name, outcomes, corpus in zip(passes, found, corpora, strict=True)
    }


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
    return content | {"skipped": skipped}


def _attempt(
    scorer: Scorer, metrics: Sequence[str], corpora: Sequence[Corpus]
) -> list[dict[str, Outcome]]:
    try:
        return scorer(corpora)
    except CvlnmError as error:
        return [dict.fromkeys(metrics, str(error)) for _ in corpora]


def _no_meteor(corpora: Sequence[Corpus]) -> list[dict[str, Outcome]]:
    raise CvlnmError("It is switched off. Set `scoring.meteor: true` to score it.")
