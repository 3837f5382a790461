"""The ConceptNet triplets that bear on a vocabulary."""

import hashlib
import heapq
import logging
import math
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cvlnm.errors import CvlnmError
from cvlnm.files.text import parse_json
from cvlnm.language.conceptnet_sources import Edge, english_edges
from cvlnm.settings.data import TripletSettings

logger = logging.getLogger(__name__)

LEXICAL = ("form of", "derived from", "etymologically ")


class Triplet(NamedTuple):
    """A ConceptNet fact. Its terms and predicate are lower-case words separated by spaces."""

    subject: str
    predicate: str
    object: str
    weight: float


def mine_triplets(source: Path, words: Collection[str], settings: TripletSettings) -> list[Triplet]:
    """Return the heaviest English triplets that have one of `words` at an end, heaviest first."""
    vocabulary = {_phrase(word) for word in words}
    needed = all if settings.both_ends else any
    weights: dict[tuple[str, str, str], float] = {}
    for edge in english_edges(source):
        start, end = _phrase(edge.start), _phrase(edge.end)
        if start == end or not needed(term in vocabulary for term in (start, end)):
            continue
        predicate = _predicate(edge.relation)
        if settings.drop_lexical and predicate.startswith(LEXICAL):
            continue
        fact = start, predicate, end
        weights[fact] = max(_weight(edge, source), weights.get(fact, -math.inf))

    if not weights:
        raise CvlnmError(
            f"{source} has no usable English edge with a word of the vocabulary. "
            "Check that data.conceptnet is the whole dump and that the captions are in English."
        )
    if len(weights) < settings.count:
        logger.warning(
            "%s has only %d triplets for this vocabulary, not the %d asked for. Keeping them all.",
            source,
            len(weights),
            settings.count,
        )
    triplets = (Triplet(*fact, weight) for fact, weight in weights.items())
    return heapq.nsmallest(settings.count, triplets, key=_rank)


def _rank(triplet: Triplet) -> tuple[float, bytes]:
    # Most weights tie, and alphabetical order would fill the last places with words in "a".
    return -triplet.weight, hashlib.sha256("\t".join(triplet[:3]).encode()).digest()


def _phrase(term: str) -> str:
    return term.replace("_", " ").strip().lower()


@cache
def _predicate(relation: str) -> str:
    """Turn `IsA` and `is_a` into "is a", and `dbpedia/knownFor` into "known for"."""
    name = relation.rpartition("/")[2]
    return _phrase(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def _weight(edge: Edge, source: Path) -> float:
    try:
        weight = float(parse_json(edge.details)["weight"])
    except (ValueError, KeyError, TypeError):
        weight = math.nan
    if not math.isfinite(weight):
        raise CvlnmError(
            f'{source}, {edge.place}: expected JSON with a number as "weight". '
            "Mend the edge, or download ConceptNet again."
        )
    return weight
