"""Captions that stop in mid-phrase, as SCST can teach a model to."""

from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import Outcome, mean

_BAD_LAST_WORDS = {
    *("a", "an", "the", "and", "is", "are"),
    *("in", "for", "at", "of", "with", "on", "upon", "near", "to", "before", "after"),
}


def measure_endings(corpus: Corpus) -> dict[str, Outcome]:
    # The PTB tokenizer takes a final "a." for an initial, and keeps its full stop.
    last_words = [entry.caption.rpartition(" ")[2].rstrip(".") for entry in corpus]
    return {"bad_endings": mean([word in _BAD_LAST_WORDS for word in last_words])}
