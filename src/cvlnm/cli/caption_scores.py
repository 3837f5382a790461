"""The file of each caption's own scores that `cvlnm score --per-caption` writes."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import FINAL
from cvlnm.evaluation.measures import Metric
from cvlnm.evaluation.metrics import usual_metrics
from cvlnm.evaluation.scoring import Scores
from cvlnm.files.atomic import replacing
from cvlnm.files.cells import for_csv
from cvlnm.files.outputs import check_output
from cvlnm.files.text import write_json

_FLAG = "--per-caption"
_SIGNATURES = {".csv": b"image,caption,Bleu_1,", ".json": b'",\n    "Bleu_1": '}


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    if not (signature := _SIGNATURES.get(path.suffix.lower())):
        raise CvlnmError(
            f"{_FLAG}: {path} is neither .csv nor .json. Give it one of these endings."
        )
    check_output(path, _FLAG, "a file of each caption's scores", signature, inputs)


def write_caption_scores(path: Path, passes: Mapping[str, Scores], asked: Sequence[Metric]) -> None:
    """Write a row for each image. A score with nothing to count is left empty."""
    names = {name for x in (*usual_metrics(), *asked) if x.of_one_caption for name in x.headings}
    columns: dict[str, list[Any]] = {"image": [str(x.image) for x in passes[FINAL].corpus]}
    for key, scores in passes.items():
        columns[key] = [entry.raw_caption for entry in scores.corpus]
        for name, measure in scores.measures.items():
            if name in names:
                values = measure.formula.of_sums(measure.counts).tolist()
                heading = name if key == FINAL else f"{key}_{name}"
                columns[heading] = [None if math.isnan(x) else x for x in values]
    rows = list(zip(*columns.values(), strict=True))
    if path.suffix.lower() == ".json":
        write_json(path, [dict(zip(columns, row, strict=True)) for row in rows])
        return
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [for_csv(x) if isinstance(x, str) else x for x in row] for row in [columns, *rows]
        )
