"""Whose locks a new command clears. The workflow's tests kill the real Snakemake."""

import pytest

from cvlnm.pipeline.command import SNAKEMAKE_LOCKS, VARIABLE, Command


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(VARIABLE, "")  # So that it is restored.
    SNAKEMAKE_LOCKS.mkdir(parents=True)


def locking(name, started=True):
    command = Command()
    (SNAKEMAKE_LOCKS / name).touch()
    if started:
        command.start(None)
    return command


def locks():
    return {lock.name for lock in SNAKEMAKE_LOCKS.iterdir()}


@pytest.mark.parametrize("started", [True, False])
def test_a_lock_stays_exactly_as_long_as_its_command_lives(started):
    commands = [locking("0.output.lock"), locking("1.output.lock", started)]
    Command()
    assert locks() == {"0.output.lock", "1.output.lock"}
    commands.pop()
    Command()
    assert locks() == {"0.output.lock"}
