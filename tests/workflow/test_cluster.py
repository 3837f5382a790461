"""The tiny preset, and COCO's in miniature, through a real Slurm."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from cvlnm.evaluation.metrics.spice import CORENLP_JARS
from cvlnm.files.text import write_json
from tests.helpers import slurm
from tests.helpers.miniature_coco import scaled_down
from tests.workflow.conftest import Workspace

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(not slurm.is_installed(), reason="Slurm is not installed")


@pytest.fixture
def cluster(monkeypatch):
    with slurm.running() as clients:
        monkeypatch.setenv("PATH", str(clients), prepend=os.pathsep)
        monkeypatch.delenv("CVLNM_ENV", raising=False)  # Or it would be asked for GPUs.
        yield


def jobs(columns, *filters):
    listed = subprocess.check_output(["squeue", "-h", "-o", columns, *filters], text=True)
    return [line.split() for line in listed.splitlines()]


def test_the_workflow_outlives_an_edit_of_its_config_and_a_preempted_training(fresh, cluster):
    preset, own_profile = fresh.folder / "tiny too.yaml", fresh.folder / "profile"
    preset.write_text(
        "{base: tiny.yaml, xe: {epochs: 8}, scoring: {meteor: false},"
        " runtime: {checkpoint_minutes: 0}}"
    )
    own_profile.mkdir()
    (own_profile / "config.yaml").write_text(
        "default-resources: {slurm_partition: mine}\n"
        "slurm-status-command: squeue\n"
        "slurm-init-seconds-before-status-checks: 2\n"
    )
    flags = ["--profile", own_profile, "--profile", ROOT / "profiles/slurm"]
    with fresh.started("results/cvlnm/metrics.json", preset=preset, flags=flags) as snakemake:
        fresh.wait_for(lambda: "has been submitted" in fresh.output, snakemake, pause=0.2)
        preset.write_text("xe: {epochs: 1, half: an edit}")
        saved = "results/store/checkpoints/xe-*/previous.pt"
        fresh.wait_for(lambda: any(fresh.folder.glob(saved)), snakemake, pause=0.2)
        urgent = ["--partition=urgent", "--cpus-per-task=16", "--output=/dev/null", "--wrap=true"]
        subprocess.run(["sbatch", "--comment=urgent", *urgent], check=True)
        assert snakemake.wait(timeout=900) == 0, fresh.output

    metrics = fresh.read("results/cvlnm/metrics.json")
    assert (metrics["images"], metrics["provenance"]["settings"]["xe"]["epochs"]) == (6, 8)
    (log,) = fresh.folder.glob("results/store/xe/*/log.txt")
    assert 0 < int(re.search(r"Going on from step (\d+)", log.read_text())[1]) < 80
    submitted = jobs("%k %T %P %m %l %C", "--states=all")
    assert {partition for name, _, partition, *_ in submitted if name != "urgent"} == {"mine"}
    assert all(name.endswith("_cvlnm") for name, *_ in submitted if name != "urgent")
    assert sorted(rest for comment, *rest in submitted if "train_xe" in comment) == [
        [state, "mine", "16000M", "2-00:00:00", "8"] for state in ("COMPLETED", "PREEMPTED")
    ]


@pytest.mark.slow
def test_the_preflight_of_coco_runs_the_tagger_and_the_real_spice(tmp_path, mirror, cluster):
    for jar in (ROOT / "data/downloads" / name for name in CORENLP_JARS):
        if not jar.exists():
            pytest.skip("CoreNLP's jars are not in data/downloads; .ci/run fetches them")
        mirror.files[jar.name] = jar.read_bytes()
    write_json(tmp_path / "mine.yaml", {"base": "coco.yaml", **scaled_down(mirror)})
    flags = ["--profile", ROOT / "profiles/slurm", "--until", "preflight"]
    flags += ["--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "2"]
    Workspace(tmp_path).snakemake("results/cvlnm/metrics.json", flags=flags)

    page = (tmp_path / "results/preflight.md").read_text()
    assert page.startswith("# The preflight passed") and "SPICE is skipped" not in page
    submitted = jobs("%k %T", "--states=all")
    assert {state for _, state in submitted} == {"COMPLETED"}
    for rule in ("train_object_branch", "tag_shard", "train_scst", "score_spice_shard"):
        assert any(rule in comment for comment, _ in submitted)
    assert not (tmp_path / "results/cvlnm").exists()
