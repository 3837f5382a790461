"""Finding the objects that a caption names, by CHAIR's synonym table and its rules for phrases."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.word_lists import read_rows

_ANIMALS = "bird cat dog horse sheep cow elephant bear zebra giraffe animal cub"
# Pairs in which one word, alone, would name an object that is not meant.
_READ_AS = {
    **{f"{age} {animal}": animal for age in ("baby", "adult") for animal in _ANIMALS.split()},
    "passenger jet": "jet",
    "passenger train": "train",
    "train track": "track",
    "home plate": "home",
}
_PLURAL_ENDINGS = [
    ("s$", ""),
    ("(s|x|z|o|ch|sh)es$", r"\1"),
    ("sses$", "s"),
    ("ies$", "y"),
    ("ves$", "f"),
    ("ves$", "fe"),
    ("men$", "man"),
    ("children$", "child"),
    ("^geese$", "goose"),
    ("^mice$", "mouse"),
]
# As in the published scorer, a hyphen or slash joins a word, and punctuation keeps two apart.
_TOKEN = re.compile(r"\w+(?:[-/]\w+)*|\S")


class ObjectNames:
    def __init__(self, classes: Mapping[str, str]) -> None:
        self.classes = classes
        """The class of each name."""
        self._words = {word for name in [*classes, *_READ_AS] for word in name.split()}
        self._singulars = {word: word for word in self._words}

    @classmethod
    def read(cls, path: Path) -> Self:
        """Each line is a class, then its other names."""
        classes: dict[str, str] = {}
        for number, names in read_rows(path).items():
            for name in names:
                if classes.setdefault(name, names[0]) != names[0]:
                    raise CvlnmError(
                        f'{path}, line {number}: "{name}" already means "{classes[name]}". '
                        "Keep it on one line."
                    )
        return cls(classes)

    def mentioned(self, text: str) -> list[str]:
        """A class for each mention, in order."""
        names = list(self._joined([self._singular(word) for word in _TOKEN.findall(text.lower())]))
        if "toilet" in names:  # Its seat is not a chair.
            names = [name for name in names if name != "seat"]
        return [self.classes[name] for name in names if name in self.classes]

    def _singular(self, word: str) -> str:
        """Only the table's words matter, so an ending is undone only where that gives one."""
        if word not in self._singulars:
            guesses = (re.sub(plural, singular, word) for plural, singular in _PLURAL_ENDINGS)
            self._singulars[word] = next((each for each in guesses if each in self._words), word)
        return self._singulars[word]

    def _joined(self, words: list[str]) -> Iterator[str]:
        place = 0
        while place < len(words):
            pair = " ".join(words[place : place + 2])
            is_one_name = pair in _READ_AS or pair in self.classes
            yield _READ_AS.get(pair, pair) if is_one_name else words[place]
            place += 2 if is_one_name else 1
