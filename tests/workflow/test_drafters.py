"""The Transformer and a language model, from photos to `cvlnm caption`."""

import json
import os
import shutil
import subprocess

import pytest

from tests.helpers.language_models import save_language_model
from tests.workflow.conftest import new_workspace

pytestmark = pytest.mark.slow

PIECES = {"subwords": "./toy lm", "seen_pieces": True}
JOINED = {"name": "./toy lm", "width": 16, "feed_forward_width": 16, "prefix_length": 2}
LITE = {
    "grid": {"backbone": "convnext_atto", "pretrained": False, "image_size": 64},
    "features": {"shards": 1},
    "tags": {"tagger": "conllu"},
    "data": {"captions": "captions.json", "images": "images", "conllu": "tags.conllu"},
    "scoring": {"tokenizer": "simple", "meteor": False},
    "corpus": {"max_words": 30},
    "xe": {"epochs": 1},
    "scst": {"keep_xe_model": True},
    "experiments": {
        "scratch": {"model": {"drafter": "transformer"}, "corpus": PIECES},
        "pretrained": {
            "model": {"drafter": "language-model", "language_model": JOINED},
            "runtime": {"processes": 2},
            "decoding": {"consensus": 4},
        },
        "both": {"members": ["scratch", "pretrained"]},
    },
}


def test_both_train_join_an_ensemble_report_caption_offline_and_are_tuned(tmp_path):
    workspace = new_workspace(tmp_path, **LITE)
    source = save_language_model(tmp_path / "my data/toy lm")
    reports = [f"results/{name}/report.html" for name in ("scratch", "pretrained")]
    models = [f"results/{name}/model" for name in ("scratch", "pretrained", "both")]
    assert {"provide_language_model", "train_scst"} < workspace.rules_run(*reports, *models)
    assert "Language model: toy lm" in (tmp_path / models[1] / "README.md").read_text()

    shutil.copytree(tmp_path / models[1], tmp_path / "start")
    tuning = ["start_from=start", "experiment=pretrained", "runtime={processes: 1}"]
    assert "train_xe" in workspace.rules_run("xe", config=tuning)

    shutil.rmtree(source)
    scored = workspace.read("results/pretrained/captions.json")[0]
    photo = next((tmp_path / "my data/images").iterdir())
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "no cache")}
    command = ["cvlnm", "caption", models[2], photo, "--json"]
    (entry,) = json.loads(subprocess.check_output(command, cwd=tmp_path, env=offline))
    assert all(each[key] for each in (scored, entry) for key in ("draft", "caption"))
