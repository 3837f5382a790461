"""The figures of `metrics.json` that a table can show, with their headings."""

from collections.abc import Iterable, Iterator, Mapping

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.deliberation import DELIBERATION_HEADINGS
from cvlnm.evaluation.layout import LAYOUT_METRICS, SHARPNESS_HEADINGS
from cvlnm.evaluation.metric_names import metric_of_score
from cvlnm.evaluation.metrics import METRICS
from cvlnm.evaluation.metrics.recall import RECALLS

LOWER_IS_BETTER = ("CHAIRs", "CHAIRi", "bad_endings")
RECALL_MEANING = "the share of the references' words of that kind that the captions use too"

_DECLARED = {name: heading for metric in METRICS for name, heading in metric.headings.items()}
_DECLARED |= DELIBERATION_HEADINGS | LAYOUT_METRICS | SHARPNESS_HEADINGS


class _Columns(Mapping[str, str]):
    """This maps a score to its heading, also where its key names a model or a user's function."""

    def __getitem__(self, name: str) -> str:
        try:
            return _DECLARED.get(name) or metric_of_score(name).headings[name]
        except CvlnmError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return iter(_DECLARED)

    def __len__(self) -> int:
        return len(_DECLARED)


COLUMNS = _Columns()


def recalls_among(names: Iterable[str]) -> dict[str, str]:
    """Return the headings of the recalls, which need explaining since they read just "Nouns"."""
    return {name: RECALLS[name] for name in names if name in RECALLS}
