"""Runs the real rules with Snakemake, but their scripts in this process, to save imports."""

import json
import runpy
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from snakemake import cli
from snakemake.script import PythonScript

from cvlnm.errors import CvlnmError
from cvlnm.plan import command
from cvlnm.plan.stages import STAGES
from tests.helpers.planning import CONFIG, forget_files


def run_workflow(presets, overrides, targets, flags=()):
    """Return the command's request. A job's error, or the planner's, is raised as it is."""
    failures = []

    def execute_script(self, file, edit=False):
        try:
            with patch.object(sys, "path", [*sys.path]):  # Or each script would double it.
                runpy.run_path(file, run_name="__main__")
        except Exception as error:
            failures.append(error)
            raise

    forget_files()
    arguments = ["-s", CONFIG.with_name("Snakefile"), *targets, "--cores", "1", *flags]
    arguments += ["--scheduler", "greedy"]
    arguments += ["--configfile", *presets] if presets else []
    given = (f"{key}={json.dumps(value, default=str)}" for key, value in overrides.items())
    arguments += ["--config", *given] if overrides else []
    with (
        patch.object(PythonScript, "execute_script", execute_script),
        patch("cvlnm.store.job.performing", lambda *_: nullcontext()),
        patch("snakemake.benchmark.write_benchmark_records", lambda _, x, *__: Path(x).touch()),
        patch.dict(command._OPEN, clear=True),
        patch.dict("os.environ"),
    ):
        try:
            cli.main(list(map(str, arguments)))
        except SystemExit as ending:
            status = ending.code
        for each in (opened := list(command._OPEN.values())):
            each._alive.release()  # As the end of its process would.
    if failures:
        raise failures[0]
    if isinstance(status, str):
        raise CvlnmError(status)
    assert not status, "Snakemake failed. Its message is in the captured output."
    return opened[0].request


def make(stage, target=None, **overrides):
    """Run mine.yaml as far as a stage, and return its step. Only some stages are targets."""
    flags = ["--until", STAGES[stage].rules[0]] if target else []
    request = run_workflow([Path("mine.yaml")], overrides, [target or stage], flags)
    return request.plans[request.settings.experiment][stage]


def check_stages(request):
    """Return the warnings that the stages give before any job, or raise their refusal."""
    return [warning for x in request.pending() if (warning := STAGES[x.name].check(x))]
