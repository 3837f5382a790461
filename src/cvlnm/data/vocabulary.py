"""The tokens that a model writes, and their ids. Here they are whole words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from cvlnm.data.photos import Photo
from cvlnm.data.text import join_words
from cvlnm.errors import CvlnmError
from cvlnm.files.folders import naming_file_in_errors
from cvlnm.files.text import write_json
from cvlnm.settings.stored import VOCABULARY_FORMAT, VocabularyDescription
from cvlnm.settings.text import Splitting

PAD, START, UNK, END = range(4)
SPECIAL_TOKENS = ("<pad>", "<start>", "<unk>", "<end>")

type Spelling = list[tuple[str, list[int]]]
"""A caption's words, each with the places of the tokens that spell it."""


class Vocabulary:
    tokens_are_words = True
    """This is true if the tokens are the very words that rewards and validation count."""

    def __init__(self, words: Iterable[str], splitting: Splitting = "simple") -> None:
        self.words, self.splitting = list(words), splitting
        self._ids = {word: index for index, word in enumerate(self.words, len(SPECIAL_TOKENS))}
        self._tokens = [*SPECIAL_TOKENS, *self.words]

    @staticmethod
    def count(
        captions: Iterable[Sequence[str]],
        min_count: int,
        known: Sequence[str] = (),
        splitting: Splitting = "simple",
    ) -> "Vocabulary":
        """Keep the words that are seen `min_count` times. The `known` words keep their ids."""
        counts = Counter(word for caption in captions for word in caption)
        kept = {word for word, count in counts.items() if count >= min_count}.difference(known)
        if not (kept or known):
            raise CvlnmError(f"No word is seen {min_count} times. Lower corpus.min_count.")
        words = [*known, *sorted(kept, key=lambda word: (-counts[word], word))]
        return Vocabulary(words, splitting)

    @staticmethod
    def load(path: Path) -> "Vocabulary":
        """Load a vocabulary of words or of subwords, whichever the file holds."""
        stored = VocabularyDescription.read(path)
        if not stored.subwords:
            return Vocabulary(stored.words, stored.splitting)
        from cvlnm.data.subwords import Subwords

        with naming_file_in_errors(path):
            return Subwords.restore(stored.subwords, stored.splitting)

    def save(self, path: Path) -> None:
        write_json(path, self.record(), indent=0)

    def record(self) -> Any:
        """Return the JSON to save. Format 1, a bare list of words, is used where it is enough."""
        if self.splitting == "simple":
            return self.words
        return {"format": VOCABULARY_FORMAT, "splitting": self.splitting, "words": self.words}

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNK) for word in words]

    def decode(self, ids: Iterable[int]) -> str:
        return join_words(self.words_of(ids), self.splitting)

    def words_of(self, ids: Iterable[int]) -> list[str]:
        """Return the words before the end token, split as the metrics count them."""
        return [self._tokens[i] for i in before_end(ids)]

    def spelling(self, ids: Sequence[int], words: Sequence[str] | None = None) -> Spelling:
        """Pair each of the caption's words, or each of `words`, with its tokens' positions."""
        return [(word, [place]) for place, word in enumerate(words or self.words_of(ids))]

    def reference_texts(self, photo: Photo) -> list[str]:
        """Return the photo's captions as the model learns to write them."""
        return [join_words(words, self.splitting) for words in photo.tokens]

    def reference_ids(self, photo: Photo) -> list[list[int]]:
        return list(map(self.encode, photo.tokens))

    def reference_words(self, photo: Photo) -> list[list[str]]:
        return photo.tokens


def before_end(ids: Iterable[int]) -> list[int]:
    return list(takewhile(lambda i: i not in (END, PAD), ids))
