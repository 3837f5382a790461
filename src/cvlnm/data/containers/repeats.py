"""Tells apart members of one name, as where two shards that each count from 0 were joined."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from cvlnm.errors import CvlnmError

_NUMBER = re.compile(r"(?<![^/])~\d+/(?=[^/]+$)")


def numbered_repeats(names: Sequence[str], archive: str) -> list[str]:
    """Give each sample whose names repeat a numbered folder, as in `~1/0.jpg` and `~2/0.jpg`."""
    numbered = list(names)
    if len(set(names)) == len(names):
        return numbered
    by_key: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for at, name in enumerate(names):
        folder, file = posixpath.split(name)
        by_key[folder, file.partition(".")[0]][at] = name
    for (folder, _), own in by_key.items():
        name, count = Counter(own.values()).most_common(1)[0]
        if count == 1:
            continue
        if not (numbers := _number_by_occurrence(own) or _number_by_adjacency(own)):
            raise CvlnmError(
                f"{archive} holds {name} {count} times, and it is unclear which files belong "
                "together. Pack the samples under different names. If the last is a correction, "
                "unpack the archive and give its folder."
            )
        for at, number in zip(own, numbers, strict=True):
            numbered[at] = posixpath.join(folder, f"~{number}", posixpath.basename(own[at]))
    return numbered


def without_repeat_number(name: str) -> str:
    return _NUMBER.sub("", name)


def _number_by_occurrence(members: dict[int, str]) -> list[int] | None:
    """Pair the second photo with the second caption, if all names repeat equally often."""
    counts: Counter[str] = Counter()
    numbers = []
    for name in members.values():
        counts[name] += 1
        numbers.append(counts[name])
    return numbers if len(set(counts.values())) == 1 else None


def _number_by_adjacency(members: dict[int, str]) -> list[int] | None:
    """Group neighbouring members as WebDataset does, if that leaves none alone or twice."""
    samples: list[list[str]] = []
    for at, name in members.items():
        if at - 1 not in members:
            samples.append([])
        samples[-1].append(name)
    if all(1 < len(sample) == len(set(sample)) for sample in samples):
        return [number for number, sample in enumerate(samples, 1) for _ in sample]
    return None
