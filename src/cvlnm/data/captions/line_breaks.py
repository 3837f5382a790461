"""Decides whether the lines of side files are separate captions, or one text that was laid out."""

import re
from collections import defaultdict
from collections.abc import Mapping
from enum import Enum, auto
from itertools import pairwise

import regex

from cvlnm.data.faults import Faults
from cvlnm.data.text import is_unspaced

LEAST_WIDTH = 30
"""Lines shorter than this are not taken for wrapped because of their lengths alone."""
CHANCE = 2 / 3
"""Up to this share of files with separate captions may look like one text by chance."""

_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u3001\u3002\uff0c]"
)
_FIRST_WORD = regex.compile(rf"{_UNSPACED}|\S+")
_BREAK_IN_A_WORD = regex.compile(rf"(?<=\w-|{_UNSPACED}(?=\n{_UNSPACED}))\n")
_FULL_STOP = regex.compile(r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"'*]*$")
_TWO_SENTENCES = regex.compile(r"\w\w[.!?] +\p{Lu}|。\w")
_BULLET = re.compile(r"(?:[-*+\u2013]|\d{1,2}[.)])\s+|•\s*")
_OPEN_END = re.compile(r"(?:[,;\uff0c\u3001]|\w-|\s(?:an?|the|of|and|or|its|their))$")
_OPENING = re.compile(r"(?:an?|the|two|three|some|several|there)\s", re.IGNORECASE)
_PRONOUN = re.compile(r"(?:Its?|He|His|She|Her|They|Their)\s")


class Layout(Enum):
    """What the lines of one file look like."""

    ONE_TEXT = auto()
    PERHAPS_ONE_TEXT = auto()
    UNCLEAR = auto()
    """A list or paragraphs, which no captions form by chance."""
    EITHER = auto()
    """Lines that begin or end as captions do, but are as long as wrapped lines would be."""
    CAPTIONS = auto()


def captions_in(texts: Mapping[str, str], setting: str, faults: Faults) -> dict[str, list[str]]:
    """Return the captions of each side file. `auto` reads all files alike, or adds a fault."""
    lines = {name: _lines(text) for name, text in texts.items()}
    if setting == "joined" or (setting == "auto" and _are_joined(lines, faults)):
        return {name: [_BREAK_IN_A_WORD.sub("", "\n".join(own))] for name, own in lines.items()}
    return {name: _without_bullets(own) for name, own in lines.items()}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in re.split(r"\r*\n|\r", text.strip())]


def _without_bullets(lines: list[str]) -> list[str]:
    bullets = [_BULLET.match(line) for line in lines]
    if sum(map(bool, bullets)) < 2:
        return lines
    return [line[x.end() :] if x else line for line, x in zip(lines, bullets, strict=True)]


def _are_joined(lines: Mapping[str, list[str]], faults: Faults) -> bool:
    files = defaultdict(list)
    widest = max((len(line) for own in lines.values() for line in own), default=0)
    for name, own in lines.items():
        if len(own) > 1:
            files[_layout(own, widest)].append(name)
    doubts = files[Layout.UNCLEAR]
    if files[Layout.ONE_TEXT] and not (doubts or files[Layout.CAPTIONS]):
        return True
    doubts = doubts or files[Layout.ONE_TEXT]
    if len(files[Layout.PERHAPS_ONE_TEXT]) > CHANCE * sum(map(len, files.values())):
        doubts = doubts or files[Layout.PERHAPS_ONE_TEXT]
    if doubts:
        faults.add(
            doubts[0],
            "its lines could be one text or several captions. Set columns.lines to joined if "
            "each file is one caption, or to separate if each line is one.",
        )
    return False


def _layout(lines: list[str], widest: int) -> Layout:
    """Judge the lines of one file. `widest` is the length of the longest line in any file."""
    full = [line for line in lines if line]
    if sum(bool(_BULLET.match(line)) for line in full) > 1:
        is_introduced = not (_BULLET.match(full[0]) or "caption" in full[0].lower())
        return Layout.ONE_TEXT if is_introduced else Layout.UNCLEAR
    breaks = [(line, after) for line, after in pairwise(lines) if line and after]
    width = max(map(len, full))
    is_wrapped = all(_is_full(line, after, width) for line, after in breaks)
    is_wide = width * (1 + is_unspaced(full[0])) >= LEAST_WIDTH
    runs_on = [
        (x, after) for x, after in breaks if not (_FULL_STOP.search(x) or after[0].isupper())
    ]
    is_prose = not full[0][0].islower() and bool(_FULL_STOP.search(full[-1]))
    has_sentences = any(map(_TWO_SENTENCES.search, full))
    is_open = any(_OPEN_END.search(line) for line, _ in runs_on)
    if len(full) < len(lines):
        are_paragraphs = has_sentences or is_open or (is_wrapped and (is_prose or is_wide))
        if are_paragraphs or (is_prose and runs_on):
            return Layout.UNCLEAR
    begin_alike = all(map(_OPENING.match, full)) or len({_first_word(x.lower()) for x in full}) == 1
    # Captions whose writers forgot a full stop or a capital have other lines that end in one.
    is_one_sentence = is_prose and not any(map(_FULL_STOP.search, full[:-1]))
    goes_on = any(not _OPENING.match(after) for _, after in runs_on)
    if is_wrapped and (is_open or (is_one_sentence and goes_on)) and not begin_alike:
        return Layout.ONE_TEXT
    cut = (x for x in runs_on if _OPEN_END.search(x[0]) or (is_prose and not _OPENING.match(x[1])))
    if is_wide and not is_wrapped and any(_is_full(line, after, widest) for line, after in cut):
        return Layout.UNCLEAR  # These may be several captions, each of them wrapped.
    if is_open or has_sentences or (is_prose and runs_on) or any(map(_PRONOUN.match, full[1:])):
        return Layout.PERHAPS_ONE_TEXT
    if is_wrapped and is_wide and runs_on and not begin_alike:
        return Layout.PERHAPS_ONE_TEXT
    return Layout.EITHER if is_wrapped else Layout.CAPTIONS


def _is_full(line: str, after: str, width: int) -> bool:
    """Whether the next word would not have fitted. `fold` also counts a space at the line's end."""
    return len(line) + len(_first_word(after)) + 2 > width


def _first_word(line: str) -> str:
    return _FIRST_WORD.findall(line)[0]
