"""METEOR 1.5, through the jar that pycocoevalcap ships."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from pycocoevalcap.meteor import meteor

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import Corpus, Entry
from cvlnm.evaluation.java import INSTALL_JAVA, JavaError, JavaProgram, run_java
from cvlnm.evaluation.measures import Formula, Measure, Metric, Outcomes

_JAR = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
# Left to find this file itself, METEOR fails where the path has a space.
_PARAPHRASES = _JAR.parent / "data" / "paraphrase-en.gz"
_SEPARATOR = "|||"

# The jar's parameters for English, and its weights of exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCH_WEIGHTS = np.outer([1.0, 0.6, 0.8, 0.6], [_DELTA, 1 - _DELTA]).ravel()
# Its counts for an image. All but the chunks come in pairs: the caption's, then the reference's.
_WORDS, _FUNCTION_WORDS, _MATCHES = slice(0, 2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED_WORDS = 20, slice(21, 23)


def measure_meteor(corpora: Iterable[Corpus]) -> Iterator[Outcomes]:
    """The corpora share one start, which takes seconds."""
    options = ["-", "-", "-stdio", "-l", "en", "-norm", "-a"]
    try:
        with run_java("-jar", _JAR, *options, _PARAPHRASES) as java:
            for corpus in corpora:
                yield {"METEOR": _measure(java, corpus)}
    except JavaError as error:
        raise CvlnmError(f"{error}. {INSTALL_JAVA}, and allow it 2 GB of memory.") from error


def meteor_of_sums(sums: np.ndarray) -> np.ndarray:
    """What the jar's EVAL gives. Asking it for each of thousands of resamples would take hours."""
    matches = _MATCH_WEIGHTS @ sums[..., _MATCHES].reshape(*sums.shape[:-1], -1, 2)
    function_words = sums[..., _FUNCTION_WORDS]
    lengths = _DELTA * (sums[..., _WORDS] - function_words) + (1 - _DELTA) * function_words
    with np.errstate(invalid="ignore"):
        precision, recall = np.moveaxis(matches / lengths, -1, 0)
        f_mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
        fragmentation = sums[..., _CHUNKS] / sums[..., _MATCHED_WORDS].mean(-1)
    return np.nan_to_num(f_mean * (1 - _GAMMA * fragmentation**_BETA))


def _measure(java: JavaProgram, corpus: Corpus) -> Measure:
    statistics = [_statistics(java, entry) for entry in corpus]
    # The answer is a line for each image, then one for the corpus, which is not their mean.
    score = float(java.ask(_command("EVAL", *statistics), len(corpus) + 1)[-1])
    counts = np.array([line.split() for line in statistics], dtype=float)
    # The jar counts no chunk for a caption that matches its reference in one piece.
    whole = (counts[:, _MATCHED_WORDS] == counts[:, _WORDS]).all(1) & (counts[:, _CHUNKS] == 1)
    counts[whole, _CHUNKS] = 0
    return Measure(score, _FORMULA, counts)


def _statistics(java: JavaProgram, entry: Entry) -> str:
    [answer] = java.ask(_command("SCORE", *entry.references, entry.caption))
    if not answer[:1].isdigit():
        raise JavaError(f"Java answered {answer!r} in place of numbers")
    return answer


def _command(*fields: str) -> str:
    return f" {_SEPARATOR} ".join(field.replace(_SEPARATOR, "") for field in fields)


_FORMULA = Formula("meteor", meteor_of_sums, columns={23})
METRIC = Metric({"METEOR": "METEOR"}, measure_meteor, _FORMULA, streams=True, english_only=True)
