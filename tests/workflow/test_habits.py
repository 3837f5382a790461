"""The ways in which Snakemake's users enter a workflow, build on it and force its rules."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from cvlnm.files.text import write_json
from cvlnm.workspace import SNAKEFILE

METRICS = "results/cvlnm/metrics.json"
SCORING = {"decode_captions", "score_captions", "publish_scores"}
SCST = {"train_scst", "set_model_aside", "publish_model", *SCORING}
MANUAL = (Path(__file__).parents[2] / "docs/own-rules.md").read_text()
INCLUDE, MODULE = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
both_ways = pytest.mark.parametrize("snakefile", [INCLUDE, MODULE], ids=["include", "module"])


def enter(workspace, snakefile):
    workspace.snakefile = workspace.folder / "Snakefile"
    workspace.snakefile.write_text(snakefile)
    return workspace


@both_ways
def test_the_manuals_own_rules_run_on_the_results_of_their_config_file(finished, snakefile):
    write_json(
        finished.folder / "mine.yaml", finished.read("mine.yaml") | {"custom": {"digits": 3}}
    )
    assert enter(finished, snakefile).rules_run("summary", preset=None) == {"summary"}
    cider = 100 * finished.read(METRICS)["scores"]["CIDEr"]
    assert (finished.folder / "results/summary.txt").read_text() == f"CIDEr-D {cider:.3f}\n"


@both_ways
def test_an_own_rule_gets_the_checks_and_the_records_of_what_it_needs(fresh, snakefile):
    own = '\nonstart:\n    print("my handler")\n\nrule mine:\n    input: rules.{}corpus.input\n'
    enter(fresh, snakefile + own.format("cvlnm_" * (snakefile == MODULE)))
    (fresh.folder / "my data/conceptnet.csv.gz").unlink()
    output = fresh.snakemake("results/summary.txt", preset=None, fails=True)
    assert "Error: data.conceptnet: there is no file" in output
    assert not (fresh.folder / "results").exists()
    output = fresh.snakemake("mine", preset=None, config=["corpus={min_count: 1}"])
    assert "corpus of cvlnm will run: it has not run before." in output
    assert "my handler" in output
    ledger = fresh.read("results/store/ledger.json")
    corpus = ledger["steps"][ledger["uses"]["my shapes"]["cvlnm"]["corpus"]]
    assert corpus["settings"] == {"corpus": {"min_count": 1, "max_words": None}}


@pytest.mark.parametrize(
    ("snakefile", "message"),
    [
        (INCLUDE.replace('configfile: "mine.yaml"', "") + 'configfile: "mine.yaml"', "above the"),
        (MODULE.replace("config: config", ""), "Add `config: config`"),
        (MODULE.replace("config: config", 'config: config | {"xe": {"epoks": 1}}'), "xe.epoks is"),
        (INCLUDE.replace("include: W", 'config["seed"] = -1\ninclude: W'), "config: seed cannot"),
    ],
    ids=["late configfile", "module without config", "module's own values", "edited config"],
)
def test_settings_are_never_ignored(fresh, snakefile, message):
    output = enter(fresh, snakefile).snakemake(METRICS, preset=None, flags=["-n"], fails=True)
    assert message in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("target", "flags", "rules"),
    [
        (METRICS, ["--forcerun", "train_scst"], SCST),
        (METRICS, ["--forcerun", "scst"], SCST),
        (METRICS, ["--force"], SCORING),
        ("corpus", ["--forceall"], {"read_captions", "encode_corpus"}),
    ],
)
def test_forcing_makes_a_new_run_and_leaves_the_old(first_run, target, flags, rules):
    output = first_run.snakemake(target, flags=["-n", *flags])
    planned = set(re.findall(r"^(?:local)?rule (\w+):", output, re.M))
    assert planned - {"scst", "corpus"} == rules
    assert "a redo was asked for" in output
    written = re.findall(r"^    output: (results/store/[^,\n]+)", output, re.M)
    assert not any((first_run.folder / file).exists() for file in written)


def test_a_module_may_get_a_part_of_a_config_that_the_users_jobs_see_whole(fresh):
    write_json(fresh.folder / "whole.yaml", {"captioning": fresh.read("mine.yaml"), "word": "hi"})
    snakefile = MODULE.replace('configfile: "mine.yaml"', "")
    snakefile = snakefile.replace("config: config", 'config: config["captioning"]')
    own = """
onstart:
    print("my handler")
rule mine:
    input: rules.cvlnm_corpus.input
    output: "word.txt"
    run: print(config["word"], file=open(output[0], "w"))
"""
    options = {"preset": "whole.yaml", "config": ["redo=corpus"], "flags": ["--no-hooks"]}
    assert "my handler" not in enter(fresh, snakefile + own).snakemake("mine", **options)
    assert (fresh.folder / "word.txt").read_text() == "hi\n"
    assert [redo["step"] for redo in fresh.read("results/store/redone.json")["redos"]] == ["corpus"]


def test_until_plans_the_models_of_the_target_and_each_job_names_its_runs(first_run):
    output = first_run.snakemake("results/tables/cvlnm-table-6.md", flags=["-n", "--until", "xe"])
    jobs = re.findall(r"^rule (\w+):.*?resources: .*?experiments=([^,\n]+)", output, re.M | re.S)
    assert {rule for rule, _ in jobs} == {"train_xe"}
    served = {name for _, names in jobs for name in names.split("+")}
    assert served == {"cvlnm-single-pass", "cvlnm-star"}
    assert "scst of" not in output


def test_a_workspace_has_a_default_target(finished):
    assert "publish_scores" in enter(finished, SNAKEFILE).rules_planned(config=["seed=1"])


def test_a_rule_of_the_users_may_make_a_file_of_one_of_our_names(fresh):
    own = '\nrule other:\n    output: touch("results/other/captions.json")\n'
    assert enter(fresh, INCLUDE + own).rules_run("results/other/captions.json") == {"other"}


def test_a_stage_runs_under_the_debugger(fresh):
    done = subprocess.run(
        fresh.command("corpus", flags=["--until", "read_captions"]),
        input="print(job.output.photos.name.upper())\ncontinue\n",
        env=os.environ | {"CVLNM_DEBUG": "read_captions"},
        cwd=fresh.folder,
        capture_output=True,
        text=True,
    )
    assert "(Pdb) PHOTOS.JSON" in done.stdout
    assert any(fresh.folder.glob("results/store/photos/*/photos.json"))


def test_a_file_in_the_store_cannot_be_forced(first_run):
    (model,) = first_run.folder.glob("results/store/xe/*/model")
    target = str(model.relative_to(first_run.folder))
    assert "Ask for its stage's name" in first_run.snakemake(target, flags=["-nf"], fails=True)
