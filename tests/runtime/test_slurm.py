"""What is mended in the plugin, through its own functions. The tests' Slurm has no sacct."""

import asyncio
import logging
from types import ModuleType, SimpleNamespace

import pytest
from snakemake_executor_plugin_slurm import get_job_wildcards, query_job_status

from cvlnm.runtime.slurm import mend_plugin

SACCT = "printf '1|RUNNING\\n2|CANCELLED by 1000\\n3|PREEMPTED\\n4|PREEMPTED\\n'"


@pytest.fixture
def plugin():
    plugin = ModuleType("plugin")
    plugin.query_job_status, plugin.get_job_wildcards = query_job_status, get_job_wildcards
    for _ in range(2):  # Each `use rule` reads the Snakefile again.
        mend_plugin(plugin)
    return plugin


@pytest.mark.parametrize(
    ("squeue", "states"),
    [
        ("printf '1|RUNNING\\n4|PENDING\\n'", ["RUNNING", "CANCELLED", "CANCELLED", "PENDING"]),
        ("exit 1", None),
    ],
)
def test_a_job_has_failed_once_slurm_will_not_run_it_again(
    tmp_path, monkeypatch, plugin, squeue, states
):
    for name, script in (("sacct", SACCT), ("squeue", squeue)):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    found, _ = asyncio.run(plugin.query_job_status("sacct", logging.getLogger()))
    assert found == (states and dict(zip("1234", states, strict=True)))


@pytest.mark.parametrize(
    ("wildcards", "resources", "comment"),
    [
        (["0a1b"], {"experiments": "cvlnm+updown/seed-1"}, "0a1b_cvlnm+updown_seed-1"),
        (["0a1b"], {}, "0a1b"),
        ([], {}, ""),
    ],
)
def test_a_jobs_comment_in_the_queue_names_its_experiments(plugin, wildcards, resources, comment):
    job = SimpleNamespace(wildcards=wildcards, resources=resources)
    assert plugin.get_job_wildcards(job) == comment
