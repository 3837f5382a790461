"""Splitting a caption into words, and joining them again, in any script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import regex
from icu4py.breakers import WordBreaker

from cvlnm.settings.text import Splitting

# Line_Break=SA is Thai, Lao, Khmer, Burmese and their relatives. The rest lengthen or voice kana.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}\u30fc\uff70\uff9e\uff9f]"
_UNSPACED_LETTER = regex.compile(_UNSPACED)
_is_word = regex.compile(r"[\p{L}\p{N}]").search
_CHARACTERS = regex.compile(rf"(?={_UNSPACED})\X|(?:(?!{_UNSPACED})\X)+")
# Two marks come and go: the dot that lower-casing gives a Turkish I, and an emoji's selector.
_LETTER = regex.compile(r"(?![\u0307\ufe0f])[\p{L}\p{M}\p{N}]")
# Soft hyphens and marks of direction, but not the joiners, which Persian and Sinhala spell with.
# A space of no width does part two words.
_INVISIBLE = regex.compile(r"(?![\u200b-\u200d])\p{Cf}")
# With marks, which a regular expression's \w leaves out, or Hindi would be cut at its vowels.
_RUN = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:[\u200c\u200d]+[\p{L}\p{M}\p{N}]+)*")
_SAME_SIGNS = str.maketrans("\u2019\u2010\u2011\u0130", "'--i")
_MARKER_NAMES = "s|bos|sos|eos|eot|pad|null|cls|sep|start|end|stop|(?:start|begin|end)_?of_?[a-z]+"
BOUNDARY_MARKER = re.compile(
    rf"(?:</?(?:{_MARKER_NAMES})>|\[(?:[bse]os|pad|cls|sep|start|end)\]|<\|\w+\|>|<\uff5c[^<>]+\uff5c>"
    r"|\b(?:start|end)seq\b)",
    re.IGNORECASE,
)
"""A decoder's token for a text's start, end or padding, such as <end> or startseq."""
_STRAY_SHARE = 0.1
"""The share of captions in another script that an English data set from the web may have."""


def tokenize(text: str) -> list[str]:
    """Return the lower-cased runs of letters, marks and digits."""
    # Composed form, so that both spellings of an accented letter give one word.
    return _RUN.findall(unicodedata.normalize("NFC", _INVISIBLE.sub("", text).lower()))


def split_words(text: str, splitting: Splitting) -> list[str]:
    """Return the words in lower case, and without the punctuation between them."""
    if splitting == "simple":
        return tokenize(text)
    words = written_words(unicodedata.normalize("NFC", text), splitting == "characters")
    return [_INVISIBLE.sub("", word).translate(_SAME_SIGNS).lower() for word in words]


def written_words(text: str, by_characters: bool = False) -> list[str]:
    """Split by Unicode's rules, and by ICU's dictionaries in scripts that have no spaces."""
    words = _join_word_parts(WordBreaker(text, "und"))
    if by_characters:
        return [part for word in words for part in _CHARACTERS.findall(word) if _is_word(part)]
    return list(words)


def join_words(words: Sequence[str], splitting: Splitting) -> str:
    """`simple` keeps its spaces in every script, since only they part its words."""
    if splitting == "simple" or not words:
        return " ".join(words)
    return words[0] + "".join(" " * _are_spaced(a, b) + b for a, b in pairwise(words))


def count_letters(text: str) -> int:
    """Count letters, marks and digits. However a text is split, its words have this many."""
    return len(_LETTER.findall(unicodedata.normalize("NFC", text.lower())))


def lacks_spaces(texts: Iterable[str]) -> bool:
    """Whether the words of many run into each other. Those that a segmenter spaced out do not."""
    lacking = [is_unspaced(x) and len(written_words(x)) > 2 * len(x.split()) for x in texts]
    return sum(lacking) > _STRAY_SHARE * len(lacking)


def is_unspaced(text: str) -> bool:
    """Whether it has a letter of a script that puts no spaces between words."""
    return not text.isascii() and bool(_UNSPACED_LETTER.search(text))


def _join_word_parts(segments: Iterable[str]) -> Iterator[str]:
    """ICU also cuts at a hyphen, and between a digit and Hangul. Those parts are one word."""
    word = link = ""
    for segment in segments:
        if not _is_word(segment):
            link += segment
        elif word and link in ("", "-", "\u2010", "\u2011") and _are_spaced(word, segment):
            word, link = word + link + segment, ""
        else:
            yield from filter(None, [word])
            word, link = segment, ""
    yield from filter(None, [word])


def _are_spaced(word: str, following: str) -> bool:
    return not (is_unspaced(word) or is_unspaced(following))
