"""A forced beginning of captions, in a model's tokens."""

from functools import lru_cache

from cvlnm.data.photos import Photo
from cvlnm.data.text import split_words
from cvlnm.data.vocabulary import END, UNK, Vocabulary
from cvlnm.errors import CvlnmError


def encode_prefix(prefix: str, vocabulary: Vocabulary, max_words: int) -> list[int]:
    """Return the prefix's token ids, encoded as the beginning of a training caption would be."""
    if not prefix.strip():
        return []
    if not (words := split_words(prefix, vocabulary.splitting)):
        raise CvlnmError(f"The prefix {prefix!r} has no word. Give some, or none.")
    (ids,) = vocabulary.reference_ids(Photo(0, "", "train", [prefix], [words]))
    if UNK in ids:
        unknown = [word for word in words if UNK in vocabulary.encode([word])]
        named = ", ".join(unknown) if vocabulary.tokens_are_words else "some of its pieces"
        raise CvlnmError(
            f"The model cannot write the prefix {prefix!r}, since its vocabulary lacks {named}. "
            "Word it as the training captions would."
        )
    if len(ids) >= max_words:
        raise CvlnmError(
            f"The prefix {prefix!r} leaves no room, since it has {len(ids)} tokens and the model "
            f"writes at most {max_words}. Shorten it."
        )
    return ids


@lru_cache(8)
def word_continuations(vocabulary: Vocabulary, *ids: int) -> list[int]:
    """Return the subwords that would lengthen the last word, as "a dog" to "a doghouse"."""
    if vocabulary.tokens_are_words or not ids:
        return []
    text, words, letter = vocabulary.decode(ids), vocabulary.words_of(ids), vocabulary.encode("a")

    def runs_on(piece: int) -> bool:
        longer = [*ids, piece]
        if vocabulary.decode(longer) == text:  # A space parts words, and a stray byte does not.
            longer += letter
        return vocabulary.words_of(longer)[: len(words)] != words

    return list(filter(runs_on, range(END + 1, len(vocabulary))))
