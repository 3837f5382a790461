"""A decoder's marker tokens, such as <end>, which a metric would count as words."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cvlnm.data.faults import collecting_faults
from cvlnm.data.text import BOUNDARY_MARKER
from cvlnm.evaluation.records import Record

_OTHER = re.compile(r"</?[A-Za-z_]\w*>|\[(?:UNK|MASK|unk|mask)\]|\bUNK\b")
_has_word = re.compile(r"\w").search

logger = logging.getLogger(__name__)


def without_markers(records: Sequence[Record], path: Path, generated: bool) -> list[Record]:
    """Remove the tokens that mark a text's start, end or padding, and name all markers in the log.

    Others, such as <unk>, stand for a word that was not written, and so stay.
    """
    removed: Counter[str] = Counter()
    kept: Counter[str] = Counter()

    def clean(text: str) -> str:
        if found := BOUNDARY_MARKER.findall(text):
            parts = BOUNDARY_MARKER.split(text)
            if generated and sum(bool(_has_word(part)) for part in parts) > 1:
                raise ValueError(
                    f"the caption has words on both sides of a marker ({' '.join(found):.60}), "
                    "as when a prompt is left in or decoding does not stop"
                )
            removed.update({*found})
            text = " ".join(" ".join(parts).split())
        kept.update({*_OTHER.findall(text)})
        return text

    cleaned = []
    with collecting_faults(path) as faults:
        for record in records:
            with faults.at(record.place):
                others = [
                    (k, clean(x) if k == "draft" and isinstance(x, str) else x)
                    for k, x in record.others
                ]
                cleaned.append(record._replace(texts=list(map(clean, record.texts)), others=others))
    for counts, outcome in ((removed, "removed"), (kept, "kept, and count as words")):
        if counts:
            named = ", ".join(f"{marker} in {count:,}" for marker, count in counts.most_common(5))
            logger.warning(
                "%s: these marker tokens in its captions are %s: %s.", path, outcome, named
            )
    return cleaned
