"""The ways to turn raw captions into the space-separated words that are scored."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Literal

import regex
from pycocoevalcap.tokenizer import ptbtokenizer

from cvlnm.data.text import lacks_spaces, split_words
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.java import INSTALL_JAVA, JavaError, run_java
from cvlnm.settings.text import Splitting

Tokenizer = Literal["ptb", "simple", "unicode", "characters"]

SEGMENTED = (
    "The captions have no spaces between their words, so the tokenizer is unicode, which segments "
    "them by ICU's dictionaries."
)

_PTB_JAR = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
_PTB_CLASS = "edu.stanford.nlp.process.PTBTokenizer"
_FOREIGN_LETTER = regex.compile(r"(?![\x00-\x7f\ufe0f])[\p{L}\p{M}]")
_STRAY_SHARE = 0.1
"""English data from the web has a few texts in other scripts, and keeps its published scores."""


def tokenize_ptb(captions: list[str]) -> list[str]:
    # Java reads a caption a line, so any kind of line break would shift those after it.
    lines = [" ".join(_composed(caption).split()) for caption in captions]
    try:
        with run_java("-cp", _PTB_JAR, _PTB_CLASS, "-preserveLines", "-lowerCase") as java:
            return [_without_punctuation(line) for line in java.convert(lines)]
    except JavaError as error:
        raise CvlnmError(
            f"The PTB tokenizer cannot run: {error}. {INSTALL_JAVA}, or use the simple tokenizer "
            "(`scoring.tokenizer: simple` in the settings, `--tokenizer simple` for cvlnm score), "
            "whose scores are not comparable with published ones."
        ) from error


def tokenize_simple(captions: list[str], splitting: Splitting = "simple") -> list[str]:
    return [" ".join(split_words(caption, splitting)) for caption in captions]


def fitting_tokenizer(asked: Tokenizer, *texts: Iterable[str]) -> Tokenizer:
    """Return a tokenizer that suits the script, since most would take Chinese for one word."""
    return "unicode" if asked in ("ptb", "simple") and any(map(lacks_spaces, texts)) else asked


def check_ptb_kept_letters(texts: list[str], tokenized: list[str]) -> None:
    """Raise if PTB has dropped the references' letters, since pieces of unlike words then match."""
    damaged = [
        text
        for text, left in zip(texts, tokenized, strict=True)
        if len(_FOREIGN_LETTER.findall(left))
        < len(_FOREIGN_LETTER.findall(_composed(text).lower()))
    ]
    if len(damaged) > _STRAY_SHARE * len(texts):
        raise CvlnmError(
            f"The PTB tokenizer drops letters from {len(damaged):,} of {len(texts):,} references, "
            f"such as {damaged[0]!r:.100}. Use the unicode tokenizer (`scoring.tokenizer: unicode` "
            "in the settings, `--tokenizer unicode` for cvlnm score and cvlnm compare)."
        )


def _composed(text: str) -> str:
    """Give both spellings of an accented letter one form, as the other tokenizers do."""
    return unicodedata.normalize("NFC", text)


def _without_punctuation(line: str) -> str:
    # Only at plain spaces: a no-break space holds a token such as "1 1/2" together.
    tokens = line.rstrip().split(" ")
    return " ".join(token for token in tokens if token not in ptbtokenizer.PUNCTUATIONS)


TOKENIZERS: dict[Tokenizer, Callable[[list[str]], list[str]]] = {
    "ptb": tokenize_ptb,
    "simple": tokenize_simple,
    "unicode": partial(tokenize_simple, splitting="unicode"),
    "characters": partial(tokenize_simple, splitting="characters"),
}
