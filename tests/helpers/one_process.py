"""Snakemake's command, but with its scripts run in its own process, which saves their imports."""

import runpy
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import patch

from snakemake import cli
from snakemake.script import PythonScript

TURN = threading.Lock()


def execute_script(self, file, edit=False):
    with TURN, patch.object(sys, "path", [*sys.path]):  # Or each script would double it.
        try:
            runpy.run_path(file, run_name="__main__")
        except SystemExit as ending:
            raise subprocess.CalledProcessError(ending.code, file) from None


if __name__ == "__main__":
    with (
        patch.object(PythonScript, "execute_script", execute_script),
        patch("snakemake.benchmark.write_benchmark_records", lambda _, x, *__: Path(x).touch()),
    ):
        cli.main()
