"""The captions' language, and what follows from it."""

import re
from typing import Any, Literal

from pydantic import field_validator, model_validator

from cvlnm.settings.section import Section

type Splitting = Literal["simple", "unicode", "characters"]

ENGLISH = "en"


def language_of(code: str) -> str:
    """Without its region or script, so that `en-GB` is English."""
    if not (match := re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]+)*", code.strip().lower())):
        raise ValueError(f"{code!r} is no language's code. Give one such as en, de or zh")
    return {"eng": ENGLISH}.get(match[1], match[1])


class TextSettings(Section):
    """The captions' language, and how they are split into words: see docs/languages.md."""

    language: str = ENGLISH
    """Its code, such as `de` or `zh`. With any other than `en`, what is English only is skipped."""
    words: Literal["simple", "unicode", "characters"] = "simple"
    """Unless it is given, English has `simple`, and every other language has `unicode`."""

    @field_validator("language")
    @classmethod
    def _is_a_code(cls, code: str) -> str:
        return language_of(code)

    @model_validator(mode="before")
    @classmethod
    def _words_suit_the_language(cls, values: Any) -> Any:
        match values:
            case {"language": str(code)} if language_of(code) != ENGLISH:
                return {"words": "unicode"} | values
        return values

    @property
    def is_english(self) -> bool:
        return self.language == ENGLISH
