"""The tokens that a model writes, which are whole words or subwords, and their ids."""

import json
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise, takewhile
from pathlib import Path
from typing import Any, Self

import regex
from tokenizers import Tokenizer

from cvlnm.data.photos import Photo
from cvlnm.data.text import count_letters, join_words, split_words, written_words
from cvlnm.errors import CvlnmError
from cvlnm.files.folders import naming_file_in_errors
from cvlnm.files.text import write_json
from cvlnm.settings.stored import VOCABULARY_FORMAT, StoredSubwords, VocabularyDescription
from cvlnm.settings.text import Splitting

PAD, START, UNK, END = range(4)
SPECIAL_TOKENS = ("<pad>", "<start>", "<unk>", "<end>")
FIRST_PIECE = len(SPECIAL_TOKENS)
"""The tokenizer's token i has the id i + FIRST_PIECE, unless only some are kept."""

_HALF_A_CHARACTER = "\ufffd"
_UNPRINTABLE = regex.compile(rf"(?!\s)[\p{{Cc}}{_HALF_A_CHARACTER}]")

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
        with naming_file_in_errors(path):
            return Subwords.restore(stored.subwords, stored.splitting)

    def save(self, path: Path) -> None:
        write_json(path, self.record(), indent=0)

    def record(self) -> Any:
        """Return the JSON to save. Simple words stay a bare list, whose bytes name checkpoints."""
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


class Subwords(Vocabulary):
    """Its `words` are the tokenizer's pieces, and `source` is the value of `corpus.subwords`."""

    tokens_are_words = False

    def __init__(
        self,
        tokenizer: Tokenizer,
        source: int | str,
        splitting: Splitting = "simple",
        as_written: bool = True,
        kept: list[int] | None = None,
    ) -> None:
        self._kept = kept
        self.pieces = kept or range(max(tokenizer.get_vocab().values()) + 1)
        """The tokenizer's ids for ours, from FIRST_PIECE on."""
        self._piece_ids = {piece: i for i, piece in enumerate(self.pieces, FIRST_PIECE)}
        super().__init__((tokenizer.id_to_token(i) or "" for i in self.pieces), splitting)
        self.tokenizer, self.source, self.as_written = tokenizer, source, as_written
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "<|endoftext|>" in a caption is only text.

    @classmethod
    def restore(cls, stored: StoredSubwords, splitting: Splitting) -> Self:
        tokenizer = Tokenizer.from_str(json.dumps(stored.tokenizer))
        return cls(tokenizer, stored.source, splitting, stored.as_written, stored.pieces)

    def seen_in(self, photos: Iterable[Photo], known: Sequence[int] = ()) -> Self:
        """Keep only the `known` pieces, with their ids, and those of these photos' captions."""
        texts = [text for photo in photos for text in self.reference_texts(photo)]
        encoded = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        kept = [*known, *sorted({piece for each in encoded for piece in each.ids} - {*known})]
        return type(self)(self.tokenizer, self.source, self.splitting, self.as_written, kept)

    def check_spelling(self, photos: Iterable[Photo]) -> None:
        """Raise if the tokenizer would lose or alter a word of these photos' captions."""
        named = [(photo.file, text) for photo in photos for text in self.reference_texts(photo)]
        encoded = self.tokenizer.encode_batch_fast([x for _, x in named], add_special_tokens=False)
        spelt = self.tokenizer.decode_batch([each.ids for each in encoded])
        for (file, text), back in zip(named, spelt, strict=True):
            if text != back and _plain_words(text) != _plain_words(back):
                raise CvlnmError(
                    f"corpus.subwords: {self.source} cannot spell a caption of {file}. It would "
                    f"learn {text!r} as {back!r}. Choose a tokenizer that works on bytes, such as "
                    "GPT-2's, or give a number of pieces to learn, such as 4000."
                )

    def record(self) -> dict[str, Any]:
        tokenizer = json.loads(self.tokenizer.to_str())
        subwords = {"source": self.source, "as_written": self.as_written, "tokenizer": tokenizer}
        subwords |= {"pieces": self._kept} if self._kept else {}
        return {"format": VOCABULARY_FORMAT, "splitting": self.splitting, "subwords": subwords}

    def encode(self, words: Iterable[str]) -> list[int]:
        return self.encode_text(join_words(list(words), self.splitting))

    def encode_text(self, text: str) -> list[int]:
        pieces = self.tokenizer.encode(text, add_special_tokens=False).ids
        return [self._piece_ids.get(piece, UNK) for piece in pieces]

    def decode(self, ids: Iterable[int]) -> str:
        return _tidy(self._text(before_end(ids)))

    def words_of(self, ids: Iterable[int]) -> list[str]:
        return split_words(self.decode(ids), self.splitting)

    def spelling(self, ids: Sequence[int], words: Sequence[str] | None = None) -> Spelling:
        """Pieces and words are matched by counting letters. A piece may be in several words."""
        ids = before_end(ids)
        if words is None:
            words = written_words(self.decode(ids), self.splitting == "characters")
        starts, ends = self._letter_spans(ids)
        spans = pairwise(accumulate(map(count_letters, words), initial=0))
        return [
            (word, list(range(bisect_right(ends, start), bisect_left(starts, end))))
            for word, (start, end) in zip(words, spans, strict=True)
        ]

    def reference_texts(self, photo: Photo) -> list[str]:
        return texts_of(photo, self.splitting, self.as_written)

    def reference_ids(self, photo: Photo) -> list[list[int]]:
        return list(map(self.encode_text, self.reference_texts(photo)))

    def reference_words(self, photo: Photo) -> list[list[str]]:
        """Split as the model's captions are, which a caption file's own tokens may not be."""
        return [split_words(text, self.splitting) for text in self.reference_texts(photo)]

    def _letter_spans(self, ids: Sequence[int]) -> tuple[list[int], list[int]]:
        """How many of the caption's letters come before each piece, and how many up to its end."""
        so_far = [self._text(ids[: place + 1]) for place in range(len(ids))]
        counts = list(accumulate(map(count_letters, so_far), max, initial=0))
        starts, ends = counts[:-1], counts[1:]
        for place in reversed(range(len(ids) - 1)):
            if so_far[place].endswith(_HALF_A_CHARACTER):  # It may have begun the next letter.
                ends[place] = min(ends[place] + 1, ends[place + 1])
        return starts, ends

    def _text(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(
            [self.pieces[i - FIRST_PIECE] for i in ids if i >= FIRST_PIECE]
        )


def texts_of(photo: Photo, splitting: Splitting, as_written: bool) -> list[str]:
    if as_written:
        return list(map(_tidy, photo.references))
    return [join_words(words, splitting) for words in photo.tokens]


def before_end(ids: Iterable[int]) -> list[int]:
    return list(takewhile(lambda i: i not in (END, PAD), ids))


def _plain_words(text: str) -> list[str]:
    return split_words(unicodedata.normalize("NFKC", text), "characters")


def _tidy(text: str) -> str:
    """Put the text on one line, and remove the stray bytes that a model may write."""
    return unicodedata.normalize("NFC", " ".join(_UNPRINTABLE.sub("", text).split()))
