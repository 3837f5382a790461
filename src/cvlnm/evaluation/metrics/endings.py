"""Captions that stop in mid-phrase, as SCST can teach a model to."""

from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import Metric, Outcomes, mean, one_by_one

_BAD_LAST_WORDS = {
    *("a", "an", "the", "and", "is", "are"),
    *("in", "for", "at", "of", "with", "on", "upon", "near", "to", "before", "after"),
}


def measure_endings(corpus: Corpus) -> Outcomes:
    # The PTB tokenizer takes a final "a." for an initial, and keeps its full stop.
    last_words = [entry.caption.rpartition(" ")[2].rstrip(".") for entry in corpus]
    return {"bad_endings": mean([word in _BAD_LAST_WORDS for word in last_words])}


METRIC = Metric({"bad_endings": "Bad endings"}, one_by_one(measure_endings), english_only=True)
