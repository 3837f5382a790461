"""States as sacct reports them, through the plugin's own query. The tests' Slurm has no sacct."""

import asyncio
import logging
from types import SimpleNamespace

import pytest
from cvlnm.command.slurm import notice_every_ending
from snakemake_executor_plugin_slurm.job_status_query import query_job_status

SACCT = "printf '1|RUNNING\\n2|CANCELLED by 1000\\n3|PREEMPTED\\n4|PREEMPTED\\n'"


@pytest.mark.parametrize(
    ("squeue", "states"),
    [
        ("printf '1|RUNNING\\n4|PENDING\\n'", ["RUNNING", "CANCELLED", "CANCELLED", "PENDING"]),
        ("exit 1", None),
    ],
)
def test_a_job_has_failed_once_slurm_will_not_run_it_again(tmp_path, monkeypatch, squeue, states):
    for name, script in (("sacct", SACCT), ("squeue", squeue)):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    notice_every_ending(plugin := SimpleNamespace(query_job_status=query_job_status))
    found, _ = asyncio.run(plugin.query_job_status("sacct", logging.getLogger()))
    assert found == (states and dict(zip("1234", states, strict=True)))
