"""Tags of captions, looked up in a CoNLL-U file."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from statistics import mode
from sys import intern
from typing import NamedTuple

from cvlnm.errors import CvlnmError
from cvlnm.files import limits

COLUMNS = 10
ESCAPED_BRACKETS = {"-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"}


class Word(NamedTuple):
    form: str
    tag: str


def conllu_tags(captions: Sequence[Sequence[str]], path: Path) -> Iterator[list[str]]:
    """Yield each caption's tags, from the sentence that has the same letters and digits."""
    by_spelling = defaultdict(list)
    for sentence in _sentences(path):
        by_spelling["".join(_spellings(word.form for word in sentence))].append(sentence)
    for caption in captions:
        spellings = _spellings(caption)
        candidates = by_spelling.get("".join(spellings)) if spellings else [[]]
        if not candidates:
            raise CvlnmError(
                f'{path} has no sentence for the caption "{" ".join(caption)}". '
                "Tag every caption, each as one sentence."
            )
        # "a cross" and "across" are spelled alike, so the same division into words comes first.
        alike = (each for each in candidates if _spellings(w.form for w in each) == spellings)
        yield _align(caption, next(alike, candidates[0]))


def _align(caption: Sequence[str], sentence: list[Word]) -> list[str]:
    """Give each token the tag that most of its letters have in the sentence."""
    letter_tags = (word.tag for word in sentence for _ in _spelling(word.form))
    tag_of_form = dict(sentence)
    return [
        mode(islice(letter_tags, len(letters)))
        if (letters := _spelling(token))
        else tag_of_form.get(token, "SYM")
        for token in caption
    ]


def _spellings(tokens: Iterable[str]) -> list[str]:
    return [letters for token in tokens if (letters := _spelling(token))]


@cache
def _spelling(token: str) -> str:
    """Return the token's letters and digits, which are all that tokenisers agree on."""
    folded = unicodedata.normalize("NFKD", token).casefold()
    return "" if folded in ESCAPED_BRACKETS else "".join(filter(str.isalnum, folded))


def _sentences(path: Path) -> Iterator[list[Word]]:
    sentence: list[Word] = []
    for number, line in enumerate(_lines(path), 1):
        limits.check_line(path, number, line)
        if not line.strip() or line.startswith("#"):
            continue
        columns = line.split("\t")
        if len(columns) < COLUMNS:
            raise CvlnmError(
                f"{path}, line {number}: CoNLL-U has {COLUMNS} tab-separated columns, and this "
                f"row has {len(columns)}. Mend the row, or start it with # if it is a comment."
            )
        index, form, _, _, tag = map(str.strip, columns[:5])
        if not index.isdigit():  # A multiword range (1-2) or an empty node (1.1).
            continue
        if tag in ("_", ""):
            raise CvlnmError(
                f'{path}, line {number}: "{form}" has no XPOS. Put its Penn tag in column 5.'
            )
        if index == "1" and sentence:
            yield sentence
            sentence = []
        sentence.append(Word(intern(form), intern(tag)))
    yield sentence


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            limits.check_size(path, limits.ANNOTATION_BYTES)
            yield from iter(partial(file.readline, limits.LINE_LENGTH + 1), "")
    except OSError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Check data.conllu.") from error
    except UnicodeDecodeError as error:
        raise CvlnmError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
