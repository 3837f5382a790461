"""Telling captions in another language from English ones."""

import random
import unicodedata
from collections.abc import Iterable

import regex

_SAMPLE = 2_000
_FOREIGN_SHARE = 1 / 3
_DISTINCT_SIGNS = 4
"""Fewer may be loanwords or names that an English data set repeats, such as "café" or "de"."""

_ENGLISH = "a an and are at by for from her his in is it of on that the their this to two with"
# The commonest words of captions, without those that are English words too.
_OTHERS = {
    "German": "auf aus das dem der des ein eine einem einen einer im ist mit und vor zwei",
    "Dutch": "aan bij een het naar op twee voor zit",
    "Scandinavian": "av ett etter med och og som til",
    "French": "au avec dans de deux du en est et la le les sur un une",
    "Spanish": "con del el hombre las los mujer para por que se sobre una unos",
    "Portuguese": "ao com da dois dos em homem mulher na uma um",
    "Italian": "che della di il nel nella sul sulla uomo",
    "Romanian": "cu din pe pentru",
    "Slavic": "dwa dva je jest nie od po przez sa za ze",
    "Finnish and Estonian": "ei ja kaksi kanssa mies nainen",
    "Hungarian": "az egy",
    "Turkish": "bir bu iki ile ve",
    "Indonesian": "dalam dari dengan dua ke sebuah sedang seekor seorang tidak untuk yang",
    "Tagalog": "ang isang mga ng",
    "Swahili": "katika kwa kwenye wa ya",
    "Hindi in Latin letters": "aur ek hai mein raha rahi",
}
_ENGLISH_WORDS = frozenset(_ENGLISH.split())
_FOREIGN_WORDS = frozenset(" ".join(_OTHERS.values()).split())
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_LATIN, _NOT_LATIN = regex.compile(r"\p{Latin}"), regex.compile(r"[^\P{L}\p{Latin}]")


def is_english(texts: Iterable[str]) -> bool:
    """Return False only on clear evidence that the texts are in another language.

    Tags, names and other texts without the small words of any language count as English.
    """
    sample = list(texts)
    if len(sample) > _SAMPLE:
        sample = random.Random(0).sample(sample, _SAMPLE)
    if 2 * sum(map(_is_in_another_script, sample)) > len(sample):
        return False
    english = foreign = 0
    seen: set[str] = set()
    for text in sample:
        words = _WORD.findall(unicodedata.normalize("NFC", text))
        signs = [word.lower() for word in words if _is_foreign(word)]
        lead = len(signs) - sum(word.lower() in _ENGLISH_WORDS for word in words)
        english, foreign = english + (lead < 0), foreign + (lead > 0)
        seen.update(signs if lead > 0 else ())
    return len(seen) < _DISTINCT_SIGNS or foreign <= max(english, _FOREIGN_SHARE * len(sample))


def _is_in_another_script(text: str) -> bool:
    return len(_NOT_LATIN.findall(text)) > len(_LATIN.findall(text))


def _is_foreign(word: str) -> bool:
    # An accent shows nothing in a name, such as Zürich.
    return word.lower() in _FOREIGN_WORDS or not (word.isascii() or word.istitle())
