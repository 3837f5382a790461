"""What some metrics need beside the captions, and what to say when it is lacking."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import ImageId
from cvlnm.evaluation.measures import Metric, Outcomes
from cvlnm.evaluation.metrics.recall import ReferenceTags
from cvlnm.settings import RuntimeSettings
from cvlnm.settings.text import Splitting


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
    images: Mapping[ImageId, Path] = field(default_factory=dict)
    training_captions: Sequence[Sequence[str]] = ()
    """The words of each."""
    splitting: Splitting = "simple"
    """How those were split."""
    runtime: RuntimeSettings = field(default_factory=RuntimeSettings)
    asked: Sequence[Metric] = ()
    """The metrics to score beside the usual ones."""
    measured: Mapping[str, list[Outcomes]] = field(default_factory=dict)
    """What other jobs have measured already for each corpus, by a metric's first score."""

    def lacks(self, needs: Mapping[str, str]) -> str:
        """What to give, if anything."""
        things = [f"{needs[x]} ({self.option_for(x)})" for x in needs if not getattr(self, x)]
        return f"Give {' and '.join(things)}." if things else ""

    def supply(self, needs: Mapping[str, str]) -> dict[str, Any]:
        if remedy := self.lacks(needs):
            raise CvlnmError(remedy)
        return {need: getattr(self, need) for need in needs}
