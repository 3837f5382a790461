"""Which tokenizer and which metrics suit the language of the scored texts."""

import logging
from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

from cvlnm.data.english import is_english
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import References
from cvlnm.evaluation.tokenizers import SEGMENTED, Tokenizer, fitting_tokenizer
from cvlnm.settings.text import ENGLISH, Splitting, language_of

_NOT_ENGLISH = "The references are not in English"
_STATE_IT = "Give their language, as in --language de, or --language en if they are English."

logger = logging.getLogger(__name__)


class Reading(NamedTuple):
    tokenizer: Tokenizer
    english: bool

    @classmethod
    def of(
        cls,
        references: References,
        captions: Collection[str],
        tokenizer: Tokenizer | None,
        language: str | None,
    ) -> Self:
        """Follow a command's flags, or the references' language where no flag states it."""
        texts = [text for own in references.values() for text in own]
        try:
            english = language_of(language) == ENGLISH if language else is_english(texts)
        except ValueError as error:
            raise CvlnmError(f"--language: {error}.") from None
        asked = tokenizer or ("unicode" if language and not english else "ptb")
        if (fitting := fitting_tokenizer(asked, texts, captions)) != asked:
            logger.warning(SEGMENTED)
        if not (english or language):
            if fitting == "ptb":
                raise CvlnmError(f"{_NOT_ENGLISH}, which PTB and several metrics need. {_STATE_IT}")
            logger.warning(
                "%s, so the metrics for English are skipped. %s", _NOT_ENGLISH, _STATE_IT
            )
        return cls(fitting, english)

    @property
    def splitting(self) -> Splitting:
        """Return how to split words for metrics that compare them with the training captions."""
        return "simple" if self.tokenizer == "ptb" else self.tokenizer


def matches_english(captions: Iterable[str], references: References, whose: object) -> bool:
    """Return False, and say so, if the references are English and the captions clearly are not."""
    if is_english(captions) or not is_english(x for own in references.values() for x in own):
        return True
    logger.warning(
        "The captions of %s are not in English, as their references are. Few words will match, "
        "and the metrics for English only are skipped.",
        whose,
    )
    return False
