"""Recall by part of speech (section 4.2.2 of the CVLNM paper)."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from cvlnm.data.text import split_words, tokenize
from cvlnm.evaluation.corpus import Corpus, ImageId, References
from cvlnm.evaluation.measures import Metric, Outcomes, ratio
from cvlnm.language.tagging import tag_captions
from cvlnm.settings.data import TagSettings

# How the Penn tags of each part of speech begin.
PARTS_OF_SPEECH = {
    "noun": ("NN",),
    "adjective": ("JJ",),
    "verb": ("VB",),
    "preposition": ("IN", "TO"),
    "quantifier": ("CD",),
}
RECALLS = {f"{part}_recall": f"{part.title()}s" for part in PARTS_OF_SPEECH}


@dataclass(frozen=True)
class ReferenceTags:
    tagger: str
    words: Mapping[ImageId, set[tuple[str, str]]]
    """Each word of an image's references, with its tag."""

    @classmethod
    def of(
        cls,
        tokens: Mapping[ImageId, Sequence[Sequence[str]]],
        tags: Sequence[Sequence[str]],
        settings: TagSettings,
    ) -> Self:
        """`tags` has a row for each reference in `tokens`, as the tags stage stores them."""
        rows = iter(tags)
        words = {
            image: {pair for text in texts for pair in zip(text, next(rows), strict=True)}
            for image, texts in tokens.items()
        }
        return cls(f"{settings.tagger} {settings.model}".strip(), words)


def tag_references(references: References, settings: TagSettings) -> ReferenceTags:
    tokens = {image: list(map(tokenize, texts)) for image, texts in references.items()}
    tags = tag_captions([text for texts in tokens.values() for text in texts], settings)
    return ReferenceTags.of(tokens, tags, settings)


def _measure_all(
    corpora: Iterable[Corpus], tagger: Callable[[], ReferenceTags]
) -> Iterator[Outcomes]:
    tags = tagger()
    return (measure_recall(corpus, tags) for corpus in corpora)


def measure_recall(corpus: Corpus, tags: ReferenceTags) -> Outcomes:
    """Measure which share of the references' distinct words of each kind the caption has."""
    # The references' words may hold punctuation, as "t-shirt" does.
    texts = (entry.raw_caption for entry in corpus)
    said = [{*tokenize(x), *split_words(x, "unicode"), *x.lower().split()} for x in texts]
    outcomes: Outcomes = {}
    for metric, (part, beginnings) in zip(RECALLS, PARTS_OF_SPEECH.items(), strict=True):
        wanted = [
            {word for word, tag in tags.words[entry.image] if tag.startswith(beginnings)}
            for entry in corpus
        ]
        counts = [(len(want & have), len(want)) for want, have in zip(wanted, said, strict=True)]
        outcomes[metric] = (
            ratio(counts, tags.tagger)
            if any(wanted)
            else f"The references have no {part}. Score more images, with Penn tags."
        )
    return outcomes


METRIC = Metric(
    RECALLS,
    _measure_all,
    needs={"tagger": "a part-of-speech tagger"},
    streams=True,
    english_only=True,
)
