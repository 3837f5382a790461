"""The captions' language, and what follows from it."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ValidationError, field_validator, model_validator

from cvlnm.settings.data import are_own_captions
from cvlnm.settings.dotted import leaves, merge, nested, with_defaults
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
    """Unless it is given, it is `unicode`, and `simple` only for the benchmarks and the demo."""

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


def has_tagger(tags: Mapping[str, Any]) -> bool:
    """Tell whether the user has named a tagger, since the default ones know only English."""
    return bool(tags.get("model")) or tags.get("tagger") == "conllu"


def without_english(values: dict[str, Any]) -> dict[str, Any]:
    """For another language, turns off what needs English, even where a preset has turned it on."""
    try:
        text = TextSettings.model_validate(values.get("text", {}))
    except ValidationError:  # The section will report it.
        return values
    if text.is_english:
        return values
    tokenizer = "simple" if text.words == "simple" else "unicode"
    values, off = with_defaults(values, {"scoring.tokenizer": tokenizer}), {}
    if isinstance(tags := values.get("tags", {}), dict) and not has_tagger(tags):
        off = {"xe.syntax_weight": 0, "scst.syntax_weight": 0}
    if not (values.get("start_from") or values.get("trained_model")):  # These bring their triplets.
        off["model.cvlnm.memory"] = False
    # A value in a section's place must stay, for validation to refuse.
    given = tuple(f"{key}." for key, _ in leaves(values))
    return merge(values, nested({key: x for key, x in off.items() if not key.startswith(given)}))


def with_whole_captions(values: dict[str, Any]) -> dict[str, Any]:
    """Unless the config says otherwise, spare a user's own captions the papers' words and cut."""
    if isinstance(data := values.get("data"), dict) and are_own_captions(data.get("captions")):
        return with_defaults(values, {"text.words": "unicode", "corpus.max_words": None})
    return values
