"""Reads splits from the names of a data set's folders and shards."""

import re
from collections import defaultdict
from collections.abc import Iterable

from cvlnm.data.captions.entries import SPLITS
from cvlnm.data.containers import is_container
from cvlnm.data.photos import Split

SPLIT_WORDS: dict[str, Split] = {**SPLITS, "eval": "test", "evaluation": "test"}
"""The words that name a split in a path, as Hugging Face reads them."""
_FILLER = re.compile(r"(?<![a-z])(data(set)?|set|split|images?|imgs?|photos?)(?![a-z])")
# A word that is followed by a space and another word describes that word, as in "test tube".
_WORD = re.compile(r"[a-z]++(?! [a-z])")


def splits_of_paths(paths: Iterable[str]) -> dict[str, Split | None]:
    """Return the split that each path names.

    The outermost level that divides the data set into splits decides, so that a class called
    `train` does not. Without such a level, the outermost name of a split does.
    """
    parts = {path: tuple(path.lower().split("/")) for path in paths}
    levels: dict[tuple[str, ...], dict[str, Split | None]] = defaultdict(dict)
    for own in parts.values():
        for depth, name in enumerate(own):
            levels[own[:depth]][name] = _split_in(name)
    levels = {parent: _without_classes(level) for parent, level in levels.items()}
    dividing = {parent for parent, level in levels.items() if _divides_into_splits(level)}

    def split_of(own: tuple[str, ...]) -> Split | None:
        depths = sorted(range(len(own)), key=lambda depth: own[:depth] not in dividing)
        return next(filter(None, (levels[own[:depth]][own[depth]] for depth in depths)), None)

    return {path: split_of(own) for path, own in parts.items()}


def _split_in(name: str) -> Split | None:
    named = {SPLIT_WORDS[x] for x in _WORD.findall(_FILLER.sub("", name)) if x in SPLIT_WORDS}
    return named.pop() if len(named) == 1 else None


def _is_split_name(name: str) -> bool:
    """Whether a name says nothing but its split, as `val2017` and `test_images` do."""
    return re.sub("[^a-z]", "", _FILLER.sub("", name)) in SPLIT_WORDS


def _without_classes(level: dict[str, Split | None]) -> dict[str, Split | None]:
    """Take `test_tube` for a class where most of the folders beside it name no split."""
    if 2 * sum(map(bool, level.values())) >= len(level):
        return level
    return {
        x: split if _is_split_name(x) or is_container(x) else None for x, split in level.items()
    }


def _divides_into_splits(level: dict[str, Split | None]) -> bool:
    splits = set(level.values())
    is_held_out = any(split != "train" and _is_split_name(name) for name, split in level.items())
    return len(splits - {None}) > 1 and (None not in splits or is_held_out)
