"""BLEU, METEOR, ROUGE-L and CIDEr-D, with pycocoevalcap's keys and scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.java import INSTALL_JAVA, JavaError
from cvlnm.evaluation.meteor import Corpus, meteor_scores
from cvlnm.evaluation.tokenizers import TOKENIZERS, Tokenizer

type ImageId = int | str

METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")

_METEOR_IS_OFF = "It is switched off. Set `scoring.meteor: true` to score it."
_CIDER_NEEDS_IMAGES = (
    "It weighs words by their rarity among the scored images, so one image alone always gets 0. "
    "Score all the images together."
)


@dataclass(frozen=True)
class Scores:
    scores: dict[str, float]
    skipped: dict[str, str]  # the reason and the remedy, for each metric without a score


def score_captions(
    captions: Mapping[ImageId, str],
    references: Mapping[ImageId, Sequence[str]],
    tokenizer: Tokenizer = "ptb",
    meteor: bool = True,
) -> Scores:
    """Scores raw captions. The references of images without a caption play no part."""
    return score_passes({"only": captions}, references, tokenizer, meteor)["only"]


def score_passes(
    passes: Mapping[str, Mapping[ImageId, str]],
    references: Mapping[ImageId, Sequence[str]],
    tokenizer: Tokenizer = "ptb",
    meteor: bool = True,
) -> dict[str, Scores]:
    """Scores several sets of captions, such as drafts and final ones, starting METEOR once."""
    corpora = {name: _corpus(captions, references, tokenizer) for name, captions in passes.items()}
    meteors = _meteor_outcomes(corpora) if meteor else dict.fromkeys(corpora, _METEOR_IS_OFF)
    return {
        name: _as_scores(_ngram_outcomes(corpus) | {"METEOR": meteors[name]})
        for name, corpus in corpora.items()
    }


def _corpus(
    captions: Mapping[ImageId, str],
    references: Mapping[ImageId, Sequence[str]],
    tokenizer: Tokenizer,
) -> Corpus:
    if not captions:
        raise CvlnmError("There are no captions to score. Choose a split that has images.")
    for image in captions:
        if not references.get(image):
            raise CvlnmError(f"Image {image!r} has no references. Add some, or leave it out.")
    tokenize = TOKENIZERS[tokenizer]
    tokenized = tokenize([text for image in captions for text in references[image]])
    if not any(tokenized):
        raise CvlnmError("The references have no words, only punctuation. Check their text.")
    remaining = iter(tokenized)
    by_image = [list(islice(remaining, len(references[image]))) for image in captions]
    return list(zip(tokenize(list(captions.values())), by_image, strict=True))


type _Outcome = float | str  # a score, or why there is none


def _meteor_outcomes(corpora: Mapping[str, Corpus]) -> Mapping[str, _Outcome]:
    try:
        return meteor_scores(corpora)
    except JavaError as error:
        return dict.fromkeys(corpora, f"{error}. {INSTALL_JAVA}, and allow it 2 GB of memory.")


def _ngram_outcomes(corpus: Corpus) -> dict[str, _Outcome]:
    captions = {i: [caption] for i, (caption, _) in enumerate(corpus)}
    references = {i: list(of_image) for i, (_, of_image) in enumerate(corpus)}
    bleus, _ = Bleu().compute_score(references, captions, verbose=0)
    rouge, _ = Rouge().compute_score(references, captions)
    cider, _ = Cider().compute_score(references, captions)
    return {
        **{f"Bleu_{n}": bleu for n, bleu in enumerate(bleus, start=1)},
        "ROUGE_L": float(rouge),
        "CIDEr": float(cider) if len(corpus) > 1 else _CIDER_NEEDS_IMAGES,
    }


def _as_scores(outcomes: Mapping[str, _Outcome]) -> Scores:
    ordered = [(metric, outcomes[metric]) for metric in METRICS]
    return Scores(
        scores={metric: score for metric, score in ordered if not isinstance(score, str)},
        skipped={metric: reason for metric, reason in ordered if isinstance(reason, str)},
    )
