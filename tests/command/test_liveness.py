"""Whose locks a new command clears. The workflow's tests kill the real Snakemake."""

import os
import time

import pytest
from cvlnm.command.liveness import (
    COMMANDS,
    LONGEST_QUEUE_SECONDS,
    SNAKEMAKE_LOCKS,
    VARIABLE,
    Command,
)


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


def test_a_request_outlasts_its_command_by_the_longest_queue():
    def start(age):
        command = locking("0.output.lock")
        request = COMMANDS / f"{os.environ[VARIABLE]}.request"
        os.utime(request, (0, time.time() - age * LONGEST_QUEUE_SECONDS))
        return command, request

    _alive, of_the_living = start(age=1.1)
    recent, old = (start(age)[1] for age in (0.9, 1.1))
    Command()
    assert (of_the_living.exists(), recent.exists(), old.exists()) == (True, True, False)
