"""Captions beside their references, as every metric takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.tokenizers import TOKENIZERS, Tokenizer, check_ptb_kept_letters

type ImageId = int | str
type References = Mapping[ImageId, Sequence[str]]


@dataclass(frozen=True)
class Entry:
    image: ImageId
    caption: str
    """Tokenized, as are `references`."""
    references: Sequence[str]
    raw_caption: str
    raw_references: Sequence[str]
    samples: Sequence[str] = ()
    """Several tokenized captions of the image by the same system, if there are any."""


type Corpus = Sequence[Entry]


def make_corpus(
    captions: Mapping[ImageId, str],
    references: References,
    tokenizer: Tokenizer,
    samples: References | None = None,
) -> Corpus:
    """The references of images without a caption play no part."""
    corpus = corpus_of_pairs(list(captions.items()), references, tokenizer)
    if not samples:
        return corpus
    tokenized = _tokenized({image: samples[image] for image in captions}, tokenizer)
    return [replace(entry, samples=tokenized[entry.image]) for entry in corpus]


def corpus_of_pairs(
    pairs: Sequence[tuple[ImageId, str]], references: References, tokenizer: Tokenizer
) -> Corpus:
    """Build a corpus from images and their captions. An image may come more than once."""
    if not pairs:
        raise CvlnmError("There are no captions to score. Choose a split that has images.")
    for image, _ in pairs:
        if not references.get(image):
            raise CvlnmError(f"Image {image!r} has no references. Add some, or leave it out.")
    grouped = _tokenized({image: references[image] for image, _ in pairs}, tokenizer)
    if tokenizer == "ptb":
        texts = [text for image in grouped for text in references[image]]
        check_ptb_kept_letters(texts, [text for own in grouped.values() for text in own])
    if not any(map(any, grouped.values())):
        raise CvlnmError("The references have no words, only punctuation. Check their text.")
    captions = TOKENIZERS[tokenizer]([raw for _, raw in pairs])
    return [
        Entry(image, caption, grouped[image], raw, references[image])
        for (image, raw), caption in zip(pairs, captions, strict=True)
    ]


def _tokenized(texts: References, tokenizer: Tokenizer) -> References:
    remaining = iter(TOKENIZERS[tokenizer]([text for own in texts.values() for text in own]))
    return {image: list(islice(remaining, len(own))) for image, own in texts.items()}
