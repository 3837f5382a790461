"""The share of captions that no training caption equals, word for word."""

from collections.abc import Iterable, Iterator, Sequence

from cvlnm.data.text import join_words, split_words
from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import Metric, Outcomes, mean
from cvlnm.settings.text import Splitting

NEEDS_TRAINING = {
    "training_captions": "the captions that the system was trained on",
    "splitting": "words",
}


def measure_novelty(
    corpora: Iterable[Corpus], training_captions: Sequence[Sequence[str]], splitting: Splitting
) -> Iterator[Outcomes]:
    def words(text: str) -> str:
        return join_words(split_words(text, splitting), splitting)

    seen = {words(" ".join(caption)) for caption in training_captions}
    for corpus in corpora:
        yield {"novel_captions": mean([words(x.raw_caption) not in seen for x in corpus])}


METRIC = Metric(
    {"novel_captions": "Novel captions"},
    measure_novelty,
    needs=NEEDS_TRAINING,
    on_request="diversity",
    streams=True,
)
