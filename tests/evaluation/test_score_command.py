import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cvlnm.cli import app
from cvlnm.evaluation.metrics.recall import RECALLS

DOG = {"image_id": 42, "caption": "A dog runs on grass."}
CAT = {"image_id": "cat.jpg", "caption": "Two cats sleep in bed."}
CAPTIONS = [DOG, CAT]
REFERENCES = {"images": [{"id": 42}, {"id": "cat.jpg"}], "annotations": CAPTIONS}
NEED_MORE = ["SPICE", "WMD", "CHAIRs", "CHAIRi", *RECALLS]
KARPATHY = {
    "images": [
        {"cocoid": 42, "filename": "dog.jpg", "sentences": [{"raw": DOG["caption"]}]},
        {"filename": "cat.jpg", "sentences": [{"raw": CAT["caption"]}]},
    ]
}


@pytest.fixture
def score(tmp_path, monkeypatch):
    """Runs the command without Java. Text is written as it is, and None writes no file."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def run(captions, references, *options):
        for name, content in {"ours.json": captions, "refs.json": references}.items():
            if content is not None:
                text = content if isinstance(content, str) else json.dumps(content)
                (tmp_path / name).write_text(text, encoding="utf-8")
        arguments = ["score", "ours.json", "--references", "refs.json", *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    ("captions", "references"),
    [
        (CAPTIONS, REFERENCES),
        (CAPTIONS, KARPATHY),
        (CAPTIONS, CAPTIONS),
        ([CAT, DOG | {"image_id": "42"}], REFERENCES),
        (CAPTIONS, {"annotations": [CAT, DOG | {"image_id": "42"}, DOG | {"image_id": 7}]}),
        ("\ufeff" + json.dumps(CAPTIONS), REFERENCES),
    ],
)
def test_captions_equal_to_their_references_get_top_scores(score, captions, references):
    output = json.loads(score(captions, references, "--json", "--tokenizer", "simple").stdout)
    assert list(output) == ["scores", "skipped"]
    top = {"Bleu_1": 1, "Bleu_2": 1, "Bleu_3": 1, "Bleu_4": 1, "ROUGE_L": 1, "CIDEr": 10}
    assert output["scores"] == pytest.approx(top | {"bad_endings": 0})
    assert list(output["skipped"]) == ["METEOR", *NEED_MORE]


def test_the_table_is_on_the_papers_scale(score):
    lines = score(CAPTIONS, REFERENCES, "--tokenizer", "simple").stdout.splitlines()
    assert lines[6].split() == ["CIDEr", "1000.0"]
    assert lines[8].startswith("METEOR: skipped. Java is not on PATH")


def test_a_skipped_metric_names_only_the_flags_that_it_lacks(score):
    lines = score(CAPTIONS, REFERENCES, "--tokenizer", "simple", "--synonyms", "x").stdout
    assert "CHAIRs, CHAIRi: skipped. Give COCO's instance annotations (--instances).\n" in lines
    assert "(--word-vectors) and a list of stop words (--stop-words)" in lines


def test_every_flag_reaches_its_metric(score, tmp_path):
    instances = {
        "categories": [{"id": 1, "name": "dog"}],
        "annotations": [{"image_id": 42, "category_id": 1}],
    }
    files = {
        "--word-vectors=v.txt": "2 1\ndog 0\ncats 5\n",
        "--stop-words=stop.txt": "a on in",
        "--synonyms=names.txt": "dog\ncat\nbed",
        "--instances=a.json": json.dumps(instances | {"images": [{"id": 42}]}),
        "--instances=b.json": json.dumps(instances | {"images": [{"id": "cat.jpg"}]}),
    }
    for flag, text in files.items():
        (tmp_path / flag.partition("=")[2]).write_text(text)
    captions = [DOG | {"caption": "A dog on a bed."}, CAT]
    options = ["--json", "--tokenizer=simple", "--tagger=spacy", "--corenlp=jars", *files]
    output = json.loads(score(captions, REFERENCES, *options).stdout)
    expected = {"WMD": 1, "CHAIRs": 1 / 2, "CHAIRi": 1 / 4, "quantifier_recall": 1}
    assert {metric: output["scores"][metric] for metric in expected} == expected
    assert (output["sources"]["WMD"], output["sources"]["noun_recall"]) == ("v.txt", "spacy")
    assert "jars/stanford-corenlp-3.6.0.jar is missing" in output["skipped"]["SPICE"]


def test_drafts_are_scored_beside_the_final_captions(score):
    captions = [DOG | {"draft": "A dog runs on"}, CAT | {"draft": CAT["caption"]}]
    lines = score(captions, REFERENCES, "--tokenizer", "simple").stdout.splitlines()
    assert lines[0].split()[-2:] == ["Final", "Draft"]
    assert lines[7].split() == ["bad_endings", "0.0", "50.0"]
    assert lines[8] == "Deliberation changed 50.0%, improved 50.0%, worsened 0.0% of the drafts."


@pytest.mark.parametrize(
    ("captions", "references", "message"),
    [
        (None, REFERENCES, "ours.json: No such file"),
        (CAPTIONS, '{"annotations": [', "refs.json is not valid JSON"),
        ({"annotations": CAPTIONS * 2}, CAPTIONS, "ours.json looks like a file of references"),
        ([], REFERENCES, "ours.json holds no captions"),
        ({"42": "a dog"}, REFERENCES, "is no list of records"),
        ([DOG, DOG | {"image_id": "42"}, CAT], REFERENCES, "2: a second caption for image '42'"),
        ([DOG, CAT | {"caption": None}], REFERENCES, "record 2: the caption of cat.jpg is empty"),
        ([DOG | {"image_id": 4.5}], REFERENCES, "record 1: it names no photo"),
        ([DOG, CAT | {"draft": "cats"}], REFERENCES, "record 1: give it one caption and one draft"),
        (["a dog"], REFERENCES, "record 1: it is no record such as"),
        (CAPTIONS, {"annotations": [DOG]}, "refs.json has no references for 1 of the 2 images"),
        ([DOG], {"annotations": [DOG | {"caption": " "}]}, "the first being '42'"),
        (CAPTIONS, {"annotations": [{"image_id": 42}]}, "annotation 1: it lacks 'caption'"),
        (CAPTIONS, {"images": [{"id": 42}], "annotations": []}, "refs.json holds no references"),
        (CAPTIONS, {"images": [{"cocoid": 1, "sentences": [{}]}]}, "1: it lacks 'raw'"),
        (CAPTIONS, REFERENCES, "--tokenizer simple"),
    ],
)
def test_a_fault_is_one_line_on_stderr(score, captions, references, message):
    result = score(captions, references, "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert message in line


def test_the_command_starts_without_torch():
    code = "import sys, cvlnm.cli; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_magic_captions_get_pycocoevalcaps_scores(shared_data):
    captions, references, expected = (
        shared_data / "scoring" / f"magic_{name}.json"
        for name in ("captions", "references", "expected")
    )
    scores = json.loads(expected.read_text())
    del scores["n_images"]
    arguments = ["score", str(captions), "--references", str(references), "--json"]
    output = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert {name: output["scores"][name] for name in scores} == pytest.approx(scores, abs=1e-6)
    assert list(output["skipped"]) == NEED_MORE
