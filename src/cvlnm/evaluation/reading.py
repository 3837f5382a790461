"""How the commands read files of captions, whose language no settings state."""

import logging
from collections.abc import Sequence
from typing import NamedTuple, Self

from cvlnm.data.text import is_mostly_latin
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import References
from cvlnm.evaluation.tokenizers import SEGMENTED, Tokenizer, fitting_tokenizer
from cvlnm.settings.text import ENGLISH, Splitting, language_of

_NOT_LATIN = (
    "The references are not in Latin letters, so what is for English only is skipped. Give "
    "--language to split them by Unicode's rules."
)

logger = logging.getLogger(__name__)


class Reading(NamedTuple):
    tokenizer: Tokenizer
    english: bool

    @classmethod
    def of(
        cls,
        references: References,
        captions: Sequence[str],
        tokenizer: Tokenizer | None,
        language: str | None,
    ) -> Self:
        """From the options that were given. It says where the texts' script has decided."""
        texts = [text for own in references.values() for text in own]
        try:
            english = language_of(language) == ENGLISH if language else is_mostly_latin(texts)
        except ValueError as error:
            raise CvlnmError(f"--language: {error}.") from None
        asked = tokenizer or ("unicode" if language and not english else "ptb")
        if (fitting := fitting_tokenizer(asked, texts, captions)) != asked:
            logger.warning(SEGMENTED)
        elif not (english or language or tokenizer):
            logger.warning(_NOT_LATIN)
        return cls(fitting, english)

    @property
    def splitting(self) -> Splitting:
        """For the metrics that compare words with those of the training captions."""
        return "simple" if self.tokenizer == "ptb" else self.tokenizer
