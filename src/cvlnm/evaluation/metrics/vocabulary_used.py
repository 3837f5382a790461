"""The share of the training captions' words that the captions use."""

from collections.abc import Iterable, Iterator, Sequence

from cvlnm.data.text import split_words
from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import Metric, Outcomes
from cvlnm.evaluation.metrics.distinct import distinct_among
from cvlnm.evaluation.metrics.novelty import NEEDS_TRAINING
from cvlnm.settings.text import Splitting


def measure_vocabulary(
    corpora: Iterable[Corpus], training_captions: Sequence[Sequence[str]], splitting: Splitting
) -> Iterator[Outcomes]:
    tokens = {token for caption in training_captions for token in caption}
    known = {word for token in tokens for word in split_words(token, splitting)}
    for corpus in corpora:
        said = (split_words(entry.raw_caption, splitting) for entry in corpus)
        used = [[word for word in words if word in known] for words in said]
        yield {"vocabulary_used": distinct_among(used, [len(known) / len(used)] * len(used))}


METRIC = Metric(
    {"vocabulary_used": "Vocabulary used"},
    measure_vocabulary,
    needs=NEEDS_TRAINING,
    on_request="diversity",
    of_one_caption=False,
)
