"""METEOR 1.5, through the jar that pycocoevalcap ships."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pycocoevalcap.meteor import meteor

from cvlnm.evaluation.java import JavaError, JavaProgram, run_java

_JAR = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
# Left to find this file itself, METEOR fails where the path has a space.
_PARAPHRASES = _JAR.parent / "data" / "paraphrase-en.gz"
_SEPARATOR = "|||"

type Corpus = Sequence[tuple[str, Sequence[str]]]  # each caption with its references, tokenized


def meteor_scores(corpora: Mapping[str, Corpus]) -> dict[str, float]:
    """The score of each corpus. They share one start, which takes seconds."""
    with run_java(
        "-jar", _JAR, "-", "-", "-stdio", "-l", "en", "-norm", "-a", _PARAPHRASES
    ) as java:
        return {name: _corpus_score(java, corpus) for name, corpus in corpora.items()}


def _corpus_score(java: JavaProgram, corpus: Corpus) -> float:
    statistics = [_statistics(java, caption, references) for caption, references in corpus]
    # The answer is a line for each image, then one for the corpus, which is not their mean.
    return float(java.ask(_command("EVAL", *statistics), len(corpus) + 1)[-1])


def _statistics(java: JavaProgram, caption: str, references: Sequence[str]) -> str:
    [answer] = java.ask(_command("SCORE", *references, caption))
    if not answer[:1].isdigit():
        raise JavaError(f"Java answered {answer!r} in place of numbers")
    return answer


def _command(*fields: str) -> str:
    return f" {_SEPARATOR} ".join(field.replace(_SEPARATOR, "") for field in fields)
