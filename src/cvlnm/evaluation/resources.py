"""The metrics that need files or a tagger, and what to say when they lack them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.chair import measure_chair
from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import Outcome
from cvlnm.evaluation.recall import RECALLS, ReferenceTags, measure_recall
from cvlnm.evaluation.spice import measure_spice
from cvlnm.evaluation.wmd import measure_wmd

type Scorer = Callable[[Sequence[Corpus]], list[dict[str, Outcome]]]

_DESCRIPTIONS = {
    "corenlp": "the folder of CoreNLP 3.6.0's two jars",
    "word_vectors": "a word2vec file",
    "stop_words": "a list of stop words",
    "instances": "COCO's instance annotations",
    "synonyms": "CHAIR's synonym table",
    "tagger": "a part-of-speech tagger",
}


@dataclass(frozen=True)
class Resources:
    option_for: Callable[[str], str]
    """The flag or setting by which the user gives the field of this name."""
    corenlp: Path | None = None
    word_vectors: Path | None = None
    stop_words: Path | None = None
    instances: Sequence[Path] = ()
    synonyms: Path | None = None
    tagger: Callable[[], ReferenceTags] | None = None

    def scorers(self) -> dict[tuple[str, ...], Scorer]:
        """Each scorer under the metrics that it gives. It raises if it cannot run."""
        return {
            ("SPICE",): self._supplied(measure_spice, "corenlp"),
            ("WMD",): self._supplied(measure_wmd, "word_vectors", "stop_words"),
            ("CHAIRs", "CHAIRi"): self._supplied(measure_chair, "instances", "synonyms"),
            RECALLS: self._supplied(_measure_recalls, "tagger"),
        }

    def _supplied(self, measure: Callable[..., Any], *needs: str) -> Scorer:
        def scorer(corpora: Sequence[Corpus]) -> list[dict[str, Outcome]]:
            if lacking := [need for need in needs if not getattr(self, need)]:
                things = (f"{_DESCRIPTIONS[need]} ({self.option_for(need)})" for need in lacking)
                raise CvlnmError(f"Give {' and '.join(things)}.")
            return measure(corpora, **{need: getattr(self, need) for need in needs})

        return scorer


def _measure_recalls(
    corpora: Sequence[Corpus], tagger: Callable[[], ReferenceTags]
) -> list[dict[str, Outcome]]:
    tags = tagger()
    return [measure_recall(corpus, tags) for corpus in corpora]
