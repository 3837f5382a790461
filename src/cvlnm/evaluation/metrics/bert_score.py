"""BERTScore's F1 (Zhang et al. 2020) with the best reference, without idf or rescaling."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched, islice
from pathlib import Path
from typing import TYPE_CHECKING

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import AT_ONCE, ON_DEVICE, Metric, Outcomes, Truncated, mean
from cvlnm.settings import RuntimeSettings

if TYPE_CHECKING:
    from torch import Tensor

    from cvlnm.evaluation.encoders import WordEncoder

LAYERS = {
    "roberta-large": 17,
    "roberta-base": 10,
    "distilroberta-base": 5,
    "bert-base-uncased": 9,
    "bert-large-uncased": 18,
    "bert-base-multilingual-cased": 9,
    "bert-base-chinese": 8,
    "distilbert-base-uncased": 5,
    "xlm-roberta-base": 9,
    "xlm-roberta-large": 17,
    "deberta-large-mnli": 18,
    "deberta-xlarge-mnli": 40,
}
"""The layer that the authors chose for each model."""


def measure_bert_score(
    corpora: Iterable[Corpus], model: str, runtime: RuntimeSettings
) -> Iterator[Outcomes]:
    """`model` may end in its layer, as in `roberta-base:10`."""
    name, _, layer = model.rpartition(":")
    if not layer.isdecimal():
        name, layer = model, str(LAYERS.get(Path(model).name, ""))
    if not layer:
        raise CvlnmError(
            f"BERTScore does not know which layer of {name} to read. Add its number after a colon, "
            "as in BERTScore@MODEL:9."
        )
    from cvlnm.evaluation.encoders import WordEncoder
    from cvlnm.runtime.hardware import Hardware

    encoder = WordEncoder(name, int(layer), Hardware.choose(runtime))
    for corpus in corpora:
        scores = [x for some in batched(corpus, AT_ONCE) for x in _best_matches(encoder, some)]
        cut = Truncated.of(corpus, encoder.limit, encoder.lengths)
        yield {"BERTScore": replace(mean(scores), truncated=cut)}


def _best_matches(encoder: "WordEncoder", corpus: Corpus) -> Iterator[float]:
    tokens = iter(encoder.texts([t for x in corpus for t in (x.raw_caption, *x.raw_references)]))
    for entry in corpus:
        caption, *references = islice(tokens, 1 + len(entry.raw_references))
        yield max(_f1(caption, reference) for reference in references)


def _f1(caption: "Tensor", reference: "Tensor") -> float:
    """As in the authors' package, the marks of a text's ends can be matched, but seek no match."""
    if min(len(caption), len(reference)) <= 2:
        return 0.0
    cosines = (caption @ reference.T).numpy()
    precision, recall = cosines.max(1)[1:-1].mean(), cosines.max(0)[1:-1].mean()
    return float(2 * precision * recall / (precision + recall))


METRIC = Metric(
    {"BERTScore": "BERTScore"},
    measure_bert_score,
    needs=ON_DEVICE,
    version=2,
    on_request="BERTScore",
    model="FacebookAI/roberta-large",
    streams=True,
    english_only=True,
)
