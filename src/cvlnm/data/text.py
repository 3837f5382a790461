"""Splitting a caption into words, in any script."""

import unicodedata
from functools import cache
from itertools import groupby


def tokenize(text: str) -> list[str]:
    """The lower-cased runs of letters, marks and digits."""
    # Composed form, so that both spellings of an accented letter give one word.
    text = unicodedata.normalize("NFC", text.lower())
    return ["".join(run) for is_word, run in groupby(text, _is_word_character) if is_word]


@cache
def _is_word_character(character: str) -> bool:
    # A regular expression's \w leaves out marks, and so would cut Hindi words at their vowels.
    return unicodedata.category(character)[0] in "LMN"
