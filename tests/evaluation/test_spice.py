import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from cvlnm.evaluation.corpus import make_corpus
from cvlnm.evaluation.metrics import spice
from cvlnm.evaluation.resources import Resources
from cvlnm.evaluation.scoring import score_passes

PASSES = {"final": {"a": "A dog.", "b": "Two cats!"}, "draft": {"a": "A cat.", "b": "Cats."}}
REFERENCES = {"a": ["a dog"], "b": ["two cats", "some cats"]}
# Answers in the jar's format, in another order, with the share of references equal to the caption.
STAND_IN = f"""#!{sys.executable}
import json, sys
asked = json.load(open(sys.argv[sys.argv.index("edu.anu.spice.SpiceScorer") + 1]))
answers = []
for each in reversed(asked):
    share = each["refs"].count(each["test"]) / len(each["refs"])
    answers.append(dict(image_id=each["image_id"], scores=dict(All=dict(f=share))))
json.dump(answers, open(sys.argv[sys.argv.index("-out") + 1], "w"))
"""


@pytest.fixture
def jars(tmp_path):
    folder = tmp_path / "my jars"
    folder.mkdir()
    for name in spice.CORENLP_JARS:
        with ZipFile(folder / name, "w") as jar:
            jar.writestr("empty", "")
    return folder


def score(jars):
    resources = Resources(option_for=str, corenlp=jars)
    return score_passes(PASSES, REFERENCES, "simple", meteor=False, resources=resources)


def test_the_real_jars_give_the_f_score_of_the_scene_graphs_tuples():
    folder = Path(__file__).parents[2] / "data/downloads"
    if not all((folder / name).exists() for name in spice.CORENLP_JARS):
        pytest.skip("CoreNLP's jars are not in data/downloads; .ci/run fetches them")
    # The reference's tuples are (dog), (dog, brown), (couch) and (dog, on, couch).
    expected = {
        "A brown dog on a sofa.": 1,
        "A dog.": 2 / 5,
        "A red dog.": 1 / 3,
        "A bus.": 0,
        "": 0,
    }
    captions = dict(enumerate(expected))
    corpus = make_corpus(captions, {key: ["A brown dog on a couch."] for key in captions}, "simple")
    install = sorted(spice._JAR.parent.rglob("*"))
    assert spice.spice_of_each([corpus], folder) == [pytest.approx(list(expected.values()))]
    assert sorted(spice._JAR.parent.rglob("*")) == install


def test_jars_without_corenlp_skip_only_spice(jars):
    result = score(jars)["final"]
    assert "NoClassDefFoundError: edu/stanford/nlp" in result.skipped["SPICE"]
    assert "Java 8 or 11" in result.skipped["SPICE"]
    assert result.scores["Bleu_1"] == pytest.approx(1)


def test_answers_return_to_their_pass_and_image(jars, fake_java):
    fake_java(STAND_IN)
    results = score(jars)
    assert results["final"].measures["SPICE"].counts[:, 0].tolist() == [1, 0.5]
    assert (results["final"].scores["SPICE"], results["draft"].scores["SPICE"]) == (0.75, 0)


def test_a_damaged_jar_is_named(jars):
    (jars / spice.CORENLP_JARS[1]).write_text("<html>Not found")
    assert "3.6.0-models.jar is missing or damaged" in score(jars)["final"].skipped["SPICE"]


@pytest.mark.parametrize(
    ("script", "symptom"),
    [
        ("exit 0", "no full answer"),
        ("seq 500 >&2; echo java.lang.OutOfMemoryError >&2; exit 1", "OutOfMemoryError"),
    ],
)
def test_a_failing_java_is_named(jars, fake_java, script, symptom):
    fake_java(f"#!/bin/sh\n{script}")
    assert symptom in score(jars)["final"].skipped["SPICE"]
