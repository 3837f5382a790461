"""Seeds, an ensemble, a sweep and tables, through Snakemake."""

import csv
import shutil
import subprocess
from statistics import mean, stdev

import pytest
from PIL import Image

from cvlnm.files.text import write_json
from cvlnm.settings.layers import read_yaml
from tests.workflow.conftest import ONE_PROCESS, ROOT, Workspace

ADDITIONS = {
    "scoring": {"meteor": False},
    "scst": {"epochs": 0},
    "experiments": {
        "twice": {"seeds": [0, 1]},
        "both": {"members": ["twice/seed-0", "twice/seed-1"]},
        "cuts": {"sweep": {"decoding": {"without_module": ["object"]}}},
    },
    "tables": {"mine": {"rows": {"Two seeds": "twice", "Ensemble": "both"}}},
}


def rows_of(workspace, file):
    with (workspace.folder / "results" / file).open(encoding="utf-8") as table:
        return list(csv.DictReader(table))


@pytest.fixture(scope="module")
def lab(first_run, tmp_path_factory):
    folder = shutil.copytree(first_run.folder, tmp_path_factory.mktemp("lab") / "copy")
    lab = Workspace(folder, ONE_PROCESS)
    write_json(lab.folder / "mine.yaml", lab.read("mine.yaml") | ADDITIONS)
    files = ("tables/val/mine.md", "tables/cuts.md", "twice/val/module_entropy.png")
    lab.printed = lab.snakemake(*(f"results/{file}" for file in files))
    return lab


def test_only_the_new_seed_trains(lab):
    assert lab.printed.count("rule train_xe:") == 1


def test_a_table_shows_the_mean_and_spread_of_the_seeds(lab):
    ciders = [
        100 * lab.read(f"results/twice/seed-{n}/val/metrics.json")["scores"]["CIDEr"]
        for n in (0, 1)
    ]
    seeds, ensemble = rows_of(lab, "tables/val/mine.csv")
    assert ciders[0] != ciders[1]
    assert (lab.folder / "results/tables/val/mine.md").read_text().startswith("# mine\n")
    assert float(seeds["CIDEr"]) == pytest.approx(mean(ciders))
    assert float(seeds["CIDEr_sd"]) == pytest.approx(stdev(ciders))
    assert (ensemble["run"], ensemble["CIDEr_sd"], ensemble["split"]) == ("both", "", "val")
    assert len(set(lab.read("results/both/val/metrics.json")["provenance"]["members"])) == 2


def test_a_sweep_scores_validation_alone_and_its_setting_takes_effect(lab):
    (row,) = rows_of(lab, "tables/cuts.csv")
    assert (row["model"], row["split"]) == ("1: decoding.without_module = object", "val")
    cut, whole = (lab.read(f"results/{r}/val/metrics.json") for r in ("cuts/point-1", "twice"))
    assert cut["provenance"]["steps"]["xe"] == whole["provenance"]["steps"]["xe"]
    assert cut["layout"]["entropy"] != whole["layout"]["entropy"]


def test_each_word_of_the_drafts_has_its_entropy(lab):
    drafts = [entry["draft"] for entry in lab.read("results/twice/val/captions.json")]
    words = rows_of(lab, "twice/val/module_entropy.csv")
    assert {row["word"] for row in words} == set(" ".join(drafts).split())
    assert Image.open(lab.folder / "results/twice/val/module_entropy.png").format == "PNG"


def test_published_folders_can_be_compared(lab):
    command = ["cvlnm", "compare", "results/twice/val", "results/both/val"]
    assert "CIDEr" in subprocess.check_output(command, cwd=lab.folder, text=True)


def test_a_renamed_row_only_rewrites_the_table(lab):
    config = ["tables={mine: {rows: {Renamed: twice, Ensemble: both}}}"]
    assert lab.rules_planned("results/tables/val/mine.md", config=config) == {"publish_table"}


TABLES = read_yaml(ROOT / "config/tables.yaml")


def test_every_table_is_planned(fresh):
    output = fresh.snakemake(*(f"results/tables/{name}.tex" for name in TABLES), flags=["-n"])
    assert output.count("rule publish_table:") == len(TABLES)


@pytest.mark.tables
def test_every_table_builds(finished):
    targets = (f"results/tables/{name}.md" for name in TABLES)
    side_by_side = ["--cores", "all", "--max-threads", "1"]  # A tiny job mostly imports.
    finished.snakemake(*targets, config=["scoring={meteor: false}"], flags=side_by_side)
    for name, table in TABLES.items():
        rows = rows_of(finished, f"tables/{name}.csv")
        assert [row["model"] for row in rows] == list(table["rows"])
        assert all(row[table.get("main", "CIDEr")] for row in rows if row["run"])
