"""A metric's file is dropped into a copy of the package, which then runs in its own process."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cvlnm
from cvlnm.evaluation import metrics

ROOT = Path(__file__).parents[2]
EXAMPLE = re.findall("```python\n(.*?)```", (ROOT / "docs/metrics.md").read_text(), re.DOTALL)[-1]
USE_IT = """
import json
from pathlib import Path

from cvlnm.evaluation.experiments import Experiment
from cvlnm.evaluation.metrics import versions
from cvlnm.files.text import read_json, write_json
from cvlnm.reporting.report import render_report
from cvlnm.reporting.tables import Results
from cvlnm.settings.tables import Table
from tests.helpers.published import cvlnm, publish

publish("a", {1: "dog", 2: "a cat"}, experiment="a")
publish("b", {1: "dog", 2: "cat"})
write_json(Path("refs.json"), {"annotations": [{"image_id": n, "caption": "a b"} for n in (1, 2)]})
score = "score a/captions.json --references refs.json --tokenizer simple --json"
table = Table(title="T", columns=["too_short"], main="too_short", rows={"A": "a"})
print(json.dumps({
    "versions": versions(),
    "score": json.loads(cvlnm(*score.split()))["scores"],
    "compare": json.loads(cvlnm("compare", "a", "b", "--json"))["scores"],
    "table": Results.of(table, {"a": Experiment.read(Path("a"))}).markdown(),
    "report": render_report(read_json(Path("a/metrics.json")), {}, []),
}))
"""


@pytest.fixture
def run_with(tmp_path):
    def run(declaration, code):
        package = shutil.copytree(Path(cvlnm.__file__).parent, tmp_path / "cvlnm")
        (package / "evaluation/metrics/added.py").write_text(declaration)
        # Java is left off PATH, because METEOR is slow to start.
        env = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}", "PATH": str(tmp_path)}
        command = [sys.executable, "-c", code]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def test_the_manuals_metric_appears_everywhere(run_with):
    result = run_with(EXAMPLE, USE_IT)
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout)
    assert seen["versions"] == metrics.versions() | {"too_short": 1}
    assert list(seen["score"]).index("too_short") > list(seen["score"]).index("bad_endings")
    assert seen["score"]["too_short"] == seen["compare"]["too_short"]["difference"] == 0.5
    assert re.search(r"Too short \|\n.*\n\| A +\| +50.0 \|", seen["table"])
    assert ">Too short<" in seen["report"]


def test_a_name_cannot_be_declared_twice(run_with):
    result = run_with(EXAMPLE.replace("too_short", "CIDEr"), "import cvlnm.evaluation.metrics")
    assert "declare CIDEr" in result.stderr


def test_released_metrics_leave_the_stores_keys_alone():
    assert metrics.versions() == {}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"version": 2}, {f"Bleu_{n}": 2 for n in range(1, 5)}),
        ({"headings": {"Bleu_4": "BLEU-4", "Bleu_5": "BLEU-5"}}, {"Bleu_5": 1}),
    ],
)
def test_a_changed_metric_has_a_version(monkeypatch, change, expected):
    monkeypatch.setattr(metrics, "METRICS", [metrics.METRICS[0]._replace(**change)])
    assert metrics.versions() == expected


def test_listing_the_metrics_loads_no_heavy_library():
    heavy = {"torch", "numba", "spacy", "stanza", "gensim", "transformers"}
    code = f"import sys, cvlnm.evaluation.metrics; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
