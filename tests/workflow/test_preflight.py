"""The preflight through Snakemake, beside a finished real run."""

import json
import re
import subprocess

import pytest

from tests.workflow.test_runs import METRICS, contents

SLICED = """train_object_branch train_attribute_branch extract_features index_features tag_captions
    label_modules train_xe compare_paths train_scst check_learning decode_captions score_captions"""


def test_it_runs_every_rule_on_a_slice_and_leaves_the_real_run_alone(finished):
    published = contents(finished.folder / "results/cvlnm")
    config = ["runtime={fixed_shapes: true}", "smoke_test=False", "scoring={meteor: false}"]
    config += ["scst={batch_images: 4}"]
    config += ["xe={epochs: 900, learning_rate: 1e-9}", "object_branch={iterations: 5000}"]
    rules = finished.rules_run(METRICS, flags=["--until", "preflight"], config=config)
    assert rules == {"preflight", *SLICED.split()}

    page = (finished.folder / "results/preflight.md").read_text().replace("\\", "")
    rows = [[x.strip() for x in line.split("|")] for line in re.findall(r"^\| (.*)", page, re.M)]
    cells = {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows}
    assert page.startswith("# The preflight passed") and cells.keys() >= set(SLICED.split())
    assert "loss differs from the plain path's by 0.00%, and its gradient by 0.00%" in page
    for rule in ("train_xe", "train_object_branch"):
        assert cells[rule]["Projected time"].endswith(("min", "h"))
    xe = cells["train_xe"]
    assert (xe["Requested time"], xe["Requested memory"]) == ("48.0 h", "16.0GB")
    assert any("Stored 28 photos" in x.read_text() for x in finished.folder.rglob("log.txt"))

    flags = [
        "--until",
        "preflight",
        "--set-resources",
        "train_xe:mem_mb=3000",
        "train_xe:runtime=120",
    ]
    assert finished.rules_run(METRICS, flags=flags, config=config) == {"preflight"}
    page = (finished.folder / "results/preflight.md").read_text()
    assert re.search(r"train._xe .* 2\.0 h .* 3\.00GB", page)

    assert contents(finished.folder / "results/cvlnm") == published
    assert finished.rules_planned(METRICS) == set()
    assert {"extract_features", "train_xe"} < finished.rules_planned(METRICS, config=config)
    listed = json.loads(subprocess.check_output(["cvlnm", "runs", "--json"], cwd=finished.folder))
    steps = finished.read(METRICS)["provenance"]["steps"]
    used = {x["id"] for x in listed if x["used_by"] and x["state"] == "finished"}
    assert used == {f"{name}/{key}" for name, key in steps.items()}


@pytest.mark.parametrize(
    "arguments",
    [
        ["preflight", METRICS],
        ["preflight", "-R", "scores"],
        ["preflight", "-P", METRICS],
        [METRICS, "--until", "preflight", "publish_scores"],
    ],
)
def test_no_other_job_may_run_on_the_slice(fresh, arguments):
    assert "a preflight runs alone" in fresh.snakemake(*arguments, fails=True)
    if {"-R", "-P"} & {*arguments}:  # These add their targets only after the plan is recorded.
        records = {"store", "ledger.json", "ledger.lock", "source.json", "redone.json"}
        assert {x.name for x in (fresh.folder / "results").rglob("*")} <= records
    else:
        assert not (fresh.folder / "results").exists()


def test_a_web_page_in_place_of_an_input_stops_even_a_dry_run(fresh):
    (fresh.folder / "my data/conceptnet.csv.gz").write_text("<html>403</html>")
    output = fresh.snakemake(METRICS, flags=["-n"], fails=True)
    assert "Error: my data/conceptnet.csv.gz holds a web page" in output
