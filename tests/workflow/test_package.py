"""The built wheel as a pip user has it: no checkout, detectron2, Java, tagger or network."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from cvlnm.data.demo import write_demo
from cvlnm.files.text import read_json, write_json
from cvlnm.settings.data import DemoSettings

ROOT = Path(__file__).parents[2]
SMALL = {
    "base": "lite.yaml",
    "smoke_test": True,
    "demo": {"train": 40, "val": 6, "test": 6},
    "corpus": {"min_count": 2},
    "grid": {"image_size": 64},
    "model": {"cvlnm": {"extra_module": "my_module:Counting"}},
    "modules": {"extra": ["CD"]},
    "xe": {"epochs": 3, "warm_up": 0, "batch_images": 4},
    "scst": {"epochs": 0},
}


class Installed:
    def __init__(self, folder):
        source, site, tools = folder / "source", folder / "site packages", folder / "bin"
        junk = shutil.ignore_patterns("*.egg-info", "__pycache__")
        for part in ("src", "workflow", "config", "envs", "profiles"):
            shutil.copytree(ROOT / part, source / part, symlinks=True, ignore=junk)
        for file in ("pyproject.toml", "README.md", "Snakefile"):
            shutil.copy(ROOT / file, source)
        build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
        subprocess.run(build, check=True, capture_output=True)
        zipfile.ZipFile(next(source.glob("dist/*.whl"))).extractall(site)
        shutil.rmtree(source)
        (site / "sitecustomize.py").write_text(
            "import sys\nsys.modules.update(dict.fromkeys(['detectron2', 'spacy', 'stanza']))"
        )
        tools.mkdir()
        for tool in ("bash", "which", "cvlnm", "snakemake"):
            (tools / tool).symlink_to(shutil.which(tool))
        self.site, self.workspace = site, folder / "my workspace"
        self._variables = {"PYTHONPATH": str(site), "PATH": str(tools), "HF_HUB_OFFLINE": "1"}
        self.run("cvlnm", "init", self.workspace, cwd=folder)

    def run(self, *command, cwd=None, fails=False):
        variables, cwd = os.environ | self._variables, cwd or self.workspace
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done

    def snakemake(self, target, preset, fails=False):
        write_json(self.workspace / "mine.yaml", preset)
        command = "snakemake", "--cores", "2", target, "--configfile", "mine.yaml"
        return self.run(*command, fails=fails).stderr


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    installed = Installed(tmp_path_factory.mktemp("package"))
    shutil.copy(ROOT / "docs/examples/my_module.py", installed.workspace)
    installed.output = installed.snakemake("results/cvlnm/report.html", SMALL)
    (installed.demo,) = installed.workspace.glob("results/store/demo/*/data")
    return installed


def test_the_lite_demo_gives_scores_and_a_report(installed):
    metrics = read_json(installed.workspace / "results/cvlnm/metrics.json")
    assert (metrics["synthetic"], metrics["provenance"]["code"]["commit"]) == (True, None)
    page = (installed.workspace / "results/cvlnm/report.html").read_text()
    assert page.count("<article") == page.count("data:image/jpeg") == 6
    assert "Warning" not in installed.output


def test_a_moved_grid_model_gives_the_captions_of_evaluation(installed, tmp_path):
    model = shutil.copytree(installed.workspace / "results/cvlnm/model", tmp_path / "moved")
    photos = sorted(installed.demo.glob("images/test_*"))
    command = "cvlnm", "caption", model, *photos, "--json", "--allow-code"
    given = json.loads(installed.run(*command, cwd=tmp_path).stdout)
    scored = read_json(installed.workspace / "results/cvlnm/captions.json")
    assert [(x["caption"], x["draft"]) for x in given] == [
        (x["caption"], x["draft"]) for x in scored
    ]


def test_fine_tuning_on_a_spreadsheet_learns_new_words(installed, tmp_path):
    write_demo(tmp_path, DemoSettings(seed=2, train=40, val=1, test=1))  # Unseen by the model.
    photos = sorted(tmp_path.glob("images/train_*"))
    rows = "".join(f"{photo.name.upper()};A zebra\r\n" for photo in photos)
    (installed.workspace / "new.csv").write_text(f"\ufeffMy photos\r\nImage;Caption\r\n{rows}")
    tags = ("1\ta\t_\t_\tDT", "2\tzebra\t_\t_\tNN")
    (installed.workspace / "new.conllu").write_text("".join(x + "\t_" * 5 + "\n" for x in tags))
    tuned = {
        "start_from": "results/cvlnm/model",
        "model": SMALL["model"],
        "modules": SMALL["modules"],
    }
    preset = {
        "smoke_test": True,  # All captions are alike, so the photos teach nothing.
        "data_dir": ".",
        "data": {"captions": "new.csv", "images": str(photos[0].parent), "conllu": "new.conllu"},
        "experiments": {"tuned": tuned},
        "seed": 5,  # Or else a fresh model would start like the old one.
        "features": {"shards": 1},
        "tags": {"tagger": "conllu"},
        "xe": {"epochs": 3, "batch_images": 4, "learning_rate": 0.003, "keep": "last"},
        "scst": {"epochs": 0},
    }
    installed.snakemake("results/tuned/model", preset)
    old, new = (installed.workspace / "results" / name / "model" for name in ("cvlnm", "tuned"))
    words = read_json(new / "vocabulary.json")["words"]
    assert words == [*read_json(old / "vocabulary.json"), "zebra"]
    assert read_json(new / "triplets.json") == read_json(old / "triplets.json")
    before, after = (
        load_file(x / "weights.safetensors")["drafter.embedding.weight"] for x in (old, new)
    )
    assert np.corrcoef(before.ravel(), after[:-1].ravel())[0, 1] > 0.5
    said = installed.run("cvlnm", "caption", new, photos[0], "--allow-code").stdout
    assert "caption: a zebra\n" in said


@pytest.mark.parametrize(
    ("target", "settings", "remedy"),
    [
        ("detector", {}, "conda install -c conda-forge detectron2"),
        ("tags", {"tags": {"tagger": "spacy"}}, "pip install spacy"),
    ],
)
def test_a_stage_that_needs_more_says_how_to_get_it(installed, target, settings, remedy):
    output = installed.snakemake(target, SMALL | settings, fails=True)
    assert remedy in output
    assert "Traceback" not in output


def test_a_split_of_one_photo_is_refused_before_training(installed):
    output = installed.snakemake(
        "corpus", SMALL | {"demo": {"train": 9, "val": 1, "test": 2}}, True
    )
    assert "one photo in the split val" in output


def test_init_keeps_the_users_files(installed):
    (preset := installed.workspace / "config/tiny.yaml").write_text("mine")
    assert "Kept your config/tiny.yaml" in installed.run("cvlnm", "init", ".").stdout
    assert preset.read_text() == "mine"
