"""SPICE in several jobs. A caption's score depends on no other, so each takes a share."""

from collections.abc import Sequence
from pathlib import Path

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import Outcomes, mean
from cvlnm.evaluation.metrics.spice import spice_of_each

type Share = list[list[float]] | str
"""The scores of some captions of each corpus, or else why there are none."""


def score_share(corpora: Sequence[Corpus], corenlp: Path, shard: int, shards: int) -> Share:
    """An image's captions stay together, so that its references are parsed once."""
    shares = [corpus[shard::shards] for corpus in corpora]
    try:
        return spice_of_each(shares, corenlp) if any(shares) else [[] for _ in shares]
    except CvlnmError as error:
        return str(error)


def join_shares(shares: Sequence[Share], corpora: int) -> list[Outcomes]:
    """Return the outcomes that one job would give. If any share failed, SPICE is skipped."""
    scored = []
    for share in shares:
        if isinstance(share, str):
            return [{"SPICE": share} for _ in range(corpora)]
        scored.append(share)
    return [{"SPICE": mean(_interleaved(parts))} for parts in zip(*scored, strict=True)]


def _interleaved(parts: Sequence[list[float]]) -> list[float]:
    return [parts[n % len(parts)][n // len(parts)] for n in range(sum(map(len, parts)))]
