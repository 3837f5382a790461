import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cvlnm.cli import app

DOG = {"image_id": 42, "caption": "A dog runs on grass."}
CAT = {"image_id": "cat.jpg", "caption": "Two cats sleep in bed."}
CAPTIONS = [DOG, CAT]
REFERENCES = {"images": [{"id": 42}, {"id": "cat.jpg"}], "annotations": CAPTIONS}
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
        ([CAT, DOG | {"image_id": "42"}], REFERENCES),
        (CAPTIONS, {"annotations": [CAT, DOG | {"image_id": "42"}, DOG | {"image_id": 7}]}),
        ("\ufeff" + json.dumps(CAPTIONS), REFERENCES),
    ],
)
def test_captions_equal_to_their_references_get_top_scores(score, captions, references):
    output = json.loads(score(captions, references, "--json", "--tokenizer", "simple").stdout)
    assert list(output) == ["scores", "skipped"]
    top = {"Bleu_1": 1, "Bleu_2": 1, "Bleu_3": 1, "Bleu_4": 1, "ROUGE_L": 1, "CIDEr": 10}
    assert output["scores"] == pytest.approx(top)
    assert list(output["skipped"]) == ["METEOR"]


def test_the_table_is_on_the_papers_scale(score):
    lines = score(CAPTIONS, REFERENCES, "--tokenizer", "simple").stdout.splitlines()
    assert lines[-2].split() == ["CIDEr", "1000.0"]
    assert lines[-1].startswith("METEOR   skipped. Java is not on PATH")


@pytest.mark.parametrize(
    ("captions", "references", "message"),
    [
        (None, REFERENCES, "ours.json: No such file"),
        (CAPTIONS, '{"annotations": [', "refs.json is not valid JSON"),
        (REFERENCES, CAPTIONS, "ours.json looks like a file of references"),
        (CAPTIONS, CAPTIONS, "refs.json is a list"),
        ([], REFERENCES, "ours.json holds no list of captions"),
        ({"42": "a dog"}, REFERENCES, "ours.json holds no list of captions"),
        ([DOG, DOG | {"image_id": "42"}], REFERENCES, "entry 2: a second caption for image '42'"),
        ([DOG, CAT | {"caption": None}], REFERENCES, 'ours.json, entry 2: "caption" is null'),
        ([DOG | {"image_id": 4.5}], REFERENCES, 'entry 1: "image_id" is 4.5'),
        (["a dog"], REFERENCES, 'entry 1 has no "image_id"'),
        (CAPTIONS, {"annotations": [DOG]}, "refs.json has no references for 1 of the 2 images"),
        ([DOG], {"annotations": [DOG | {"caption": " "}]}, "the first being '42'"),
        (CAPTIONS, {"annotations": [{"image_id": 42}]}, 'annotation 1 has no "caption"'),
        (CAPTIONS, {"images": [{"id": 42}]}, "refs.json holds no references"),
        (CAPTIONS, {"images": [{"cocoid": 1, "sentences": [{}]}]}, "image 1 lacks 'raw'"),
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
    assert output == {"scores": pytest.approx(scores, abs=1e-6), "skipped": {}}
