"""SPICE, through the jar that pycocoevalcap ships and the user's two CoreNLP jars.

pycocoevalcap's own wrapper would download CoreNLP unasked, into its install.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import is_zipfile

from pycocoevalcap.spice import spice

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import Corpus, Entry
from cvlnm.evaluation.java import JavaError, run_java
from cvlnm.evaluation.measures import Metric, Outcomes, mean
from cvlnm.files.text import read_json

CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")

_JAR = Path(spice.__file__).with_name(spice.SPICE_JAR)
_CLASS = "edu.anu.spice.SpiceScorer"
# It answers only after parsing every caption, so the time allowed grows with their number.
_SECONDS_FOR_AN_IMAGE = 2.0


def measure_spice(corpora: Sequence[Corpus], corenlp: Path) -> list[Outcomes]:
    return [{"SPICE": mean(scores)} for scores in spice_of_each(corpora, corenlp)]


def spice_of_each(corpora: Sequence[Corpus], corenlp: Path) -> list[list[float]]:
    """`corenlp` is the folder of the jars. The corpora share a cache of parsed captions."""
    jars = [corenlp.absolute() / name for name in CORENLP_JARS]
    for jar in jars:
        if not is_zipfile(jar):
            raise CvlnmError(
                f"{jar} is missing or damaged. The targets download_spice and "
                "download_spice_models of config/coco.yaml put both jars in data/downloads."
            )
    # In a single run, it would parse the references once for each corpus.
    with TemporaryDirectory() as cache:
        return [_image_scores(corpus, jars, cache) if corpus else [] for corpus in corpora]


def _image_scores(entries: Sequence[Entry], jars: Sequence[Path], cache: str) -> list[float]:
    questions = [
        {"image_id": number, "test": entry.caption, "refs": entry.references}
        for number, entry in enumerate(entries)
    ]
    class_path = os.pathsep.join(map(str, [_JAR, *jars]))
    with TemporaryDirectory() as folder:
        asked, answered = (Path(folder, name) for name in ("in.json", "out.json"))
        asked.write_text(json.dumps(questions))
        options: list[str | Path] = ["-cache", cache, "-out", answered, "-subset", "-silent"]
        try:
            with run_java("-Xmx8G", "-cp", class_path, _CLASS, asked, *options) as java:
                java.finish(answered, _SECONDS_FOR_AN_IMAGE * len(entries))
        except JavaError as error:
            raise CvlnmError(
                f"{error}. SPICE needs Java 8 or 11 on PATH, 8 GB of memory, and the jars of "
                "CoreNLP 3.6.0."
            ) from error
        scores = {item["image_id"]: item["scores"]["All"]["f"] for item in read_json(answered)}
    return [scores[number] for number in range(len(entries))]


_NEEDS = {"corenlp": "the folder of CoreNLP 3.6.0's two jars"}
METRIC = Metric({"SPICE": "SPICE"}, measure_spice, needs=_NEEDS, english_only=True)
