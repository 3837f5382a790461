"""The examples of docs/development.md, each as one more file of its package."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import torch

from cvlnm.files.text import read_json
from cvlnm.training.losses import LOSSES
from tests.helpers.toys import toy_batch, toy_model, toy_objective

ROOT = Path(__file__).parents[1]
STAGE, LOSS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.S)


def test_one_file_adds_a_stage(tmp_path, monkeypatch):
    package = tmp_path / "src/cvlnm"
    shutil.copytree(ROOT / "src/cvlnm", package, symlinks=True)
    (package / "stages/lengths.py").write_text(STAGE)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "-c1", "lengths"]
    subprocess.run([*command, "--configfile", ROOT / "config/tiny.yaml"], cwd=tmp_path, check=True)
    (lengths,) = tmp_path.glob("results/store/lengths/*/lengths.json")
    assert len(read_json(lengths)) == 5 * (40 + 6 + 6)


def test_one_file_adds_a_term_that_counts_only_when_it_is_given_a_weight(monkeypatch):
    exec(LOSS, declared := {})
    monkeypatch.setitem(LOSSES, "confidence", declared["LOSS"])
    model = toy_model().eval()
    batch = toy_batch(model)

    def terms(**settings):
        objective = toy_objective("xe", model, **settings)
        return objective.finish(objective.forward(model, batch), batch)

    without, with_it = terms(), terms(loss_weights={"confidence": 0.1})
    assert with_it.keys() - without.keys() == {"confidence"}
    torch.testing.assert_close(with_it["loss"], without["loss"] + 0.1 * with_it["confidence"])
