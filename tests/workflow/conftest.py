import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from filelock import FileLock

from cvlnm.data.demo import write_demo
from cvlnm.files.text import read_json, write_json
from cvlnm.plan.inputs import DEMO_FILES
from cvlnm.settings.data import DemoSettings
from tests.helpers.loopback import serving
from tests.helpers.miniature_coco import archives, stanza_files

ROOT = Path(__file__).parents[2]
ONE_PROCESS = (sys.executable, "-P", ROOT / "tests/helpers/one_process.py")


class Workspace:
    """A user's folder, with the tiny preset pointed at files of their own."""

    root = ROOT
    snakefile = ROOT / "Snakefile"
    launcher = ("snakemake",)

    def __init__(self, folder, launcher=None):
        self.folder = folder
        if launcher:
            self.launcher = launcher

    def command(self, *targets, config=(), flags=(), preset="mine.yaml"):
        command = [*self.launcher, "-s", self.snakefile, "--cores", "8", *targets, *flags]
        command += ["--configfile", preset] if preset else []
        return [*command, *(["--config", *config] if config else [])]

    @contextmanager
    def started(self, *targets, **options):
        """Snakemake in the background. Leaving kills it and its jobs, as a scheduler would."""
        with (self.folder / "output.txt").open("w") as output:
            process = subprocess.Popen(
                self.command(*targets, **options),
                cwd=self.folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @property
    def output(self):
        """Of the command that was started last."""
        return (self.folder / "output.txt").read_text(errors="replace")

    def wait_for(self, condition, process, pause=0.005):
        while not (found := condition()):
            assert process.poll() is None, self.output
            time.sleep(pause)
        return found

    def snakemake(self, *targets, fails=False, **options):
        command = self.command(*targets, **options)
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        output = done.stdout + done.stderr
        assert bool(done.returncode) == fails, output
        return output

    def rules_run(self, *targets, **options):
        return set(re.findall(r"^(?:local)?rule (\w+):", self.snakemake(*targets, **options), re.M))

    def rules_planned(self, *targets, **options):
        return self.rules_run(*targets, flags=["--dry-run"], **options)

    def read(self, file):
        return read_json(self.folder / file)


def new_workspace(folder, **settings):
    write_demo(folder / "my data", DemoSettings(train=40, val=6, test=6))
    preset = {"base": "tiny.yaml", "demo": None, "data_dir": "my data", "data": DEMO_FILES}
    runtime = {"device": "cpu"} | settings.pop("runtime", {})  # Only a CPU repeats its bytes.
    write_json(
        folder / "mine.yaml", preset | {"dataset": "my shapes", "runtime": runtime} | settings
    )
    return Workspace(folder)


@pytest.fixture(scope="module")
def mirror(tmp_path_factory, stanza_model):
    """A server on loopback with COCO's downloads in miniature."""
    with serving() as server, pytest.MonkeyPatch.context() as patch:
        server.files = archives(tmp_path_factory.mktemp("scenes"))
        server.files |= stanza_files(stanza_model, server.url)
        patch.setenv("STANZA_RESOURCES_URL", server.url)
        patch.setenv("STANZA_MODEL_URL", "default")
        yield server


@pytest.fixture
def one_process(monkeypatch):
    """For tests of what the jobs compute, and not of how they are started."""
    monkeypatch.setattr(Workspace, "launcher", ONE_PROCESS)


@pytest.fixture
def fresh(tmp_path):
    return new_workspace(tmp_path)


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, worker_id):
    """Whichever worker comes first runs it, and each takes a copy."""
    own = tmp_path_factory.getbasetemp()
    original = (own if worker_id == "master" else own.parent) / "first run"
    with FileLock(original.with_suffix(".lock")):
        if not original.exists():
            workspace = new_workspace(original, runtime={"precision": "fp32"})
            rules = workspace.rules_run("results/cvlnm/metrics.json")
            write_json(original / "rules.json", sorted(rules))
    workspace = Workspace(shutil.copytree(original, own / "own first run"))
    workspace.rules = set(workspace.read("rules.json"))
    return workspace


@pytest.fixture
def finished(first_run, tmp_path):
    """A copy of the first run, free to change."""
    return Workspace(shutil.copytree(first_run.folder, tmp_path / "copy"))
