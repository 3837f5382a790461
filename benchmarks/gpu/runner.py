"""Runs each part in a process of its own. They get ready side by side, and are timed one by one."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.gpu.part import LOG, READY, RESULTS, Part

ROOT = Path(__file__).parents[2]
TO_GET_READY, FOR_A_TURN = 0.65, 0.12
"""These shares of the whole time limit each part. The rest is kept for the others' turns."""
SECONDS_TO_STOP, LOG_LINES = 3, 60

type Outcome = tuple[str, dict[str, Any]]


def run_parts(parts: Sequence[Part], at_once: int, seconds: float) -> Iterator[Outcome]:
    """Yield each part's outcome as it ends. A part for which no time is left does not start."""
    end = time.monotonic() + seconds

    def after(share: float) -> float:
        return min(end, time.monotonic() + share * seconds)

    for wave in batched(parts, at_once):
        if time.monotonic() >= end:
            return
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="cvlnm-gpu-")))
            processes = [stack.enter_context(closing(Process(x, folder / x.name))) for x in wave]
            yield from watch(processes, after(TO_GET_READY))
            for process in (x for x in processes if x.waits):
                process.give_turn()
                yield from watch([process], after(FOR_A_TURN))


def watch(processes: Sequence["Process"], deadline: float) -> Iterator[Outcome]:
    """Yield outcomes until each process has ended or waits for its turn."""
    busy = list(processes)
    while busy := [process for process in busy if not process.waits]:
        time.sleep(0.05)
        late = time.monotonic() >= deadline
        for process in [x for x in busy if x.has_ended or (late and not x.waits)]:
            busy.remove(process)
            yield process.finish()


class Process:
    def __init__(self, part: Part, folder: Path) -> None:
        self._name, self._folder, self._start = part.name, folder, time.monotonic()
        folder.mkdir()
        with (folder / LOG).open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-m", "benchmarks.gpu.part", json.dumps(part), folder],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=ROOT,
                env=environment(),
                process_group=0,
            )

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def waits(self) -> bool:
        return (self._folder / READY).exists()

    def give_turn(self) -> None:
        (self._folder / READY).unlink()
        with suppress(BrokenPipeError):  # It has died meanwhile, which `finish` reports.
            self._process.stdin.write(b"\n")

    def finish(self) -> Outcome:
        code = self._process.poll()
        self.close()
        (self._folder / READY).unlink(missing_ok=True)
        results = self._folder / RESULTS
        outcome = {
            "status": {0: "passed", None: "out of time"}.get(code, "failed"),
            "ended_after_seconds": round(time.monotonic() - self._start),
            "results": json.loads(results.read_text()) if results.exists() else {},
            "log": (self._folder / LOG).read_text(errors="replace").splitlines()[-LOG_LINES:],
        }
        return self._name, outcome | ({"exit_code": code} if code else {})

    def close(self) -> None:
        """End the process and all that it has started."""
        if self._process.stdin.closed:
            return
        with suppress(subprocess.TimeoutExpired):
            self._process.terminate()
            self._process.wait(SECONDS_TO_STOP)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.stdin.close()


def environment() -> dict[str, str]:
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return {
        "TORCHINDUCTOR_COMPILE_THREADS": "2",  # Or each part would start one for every core.
        **os.environ,
        "PYTHONPATH": os.pathsep.join(str(Path(path).absolute()) for path in paths),
        "HF_HUB_OFFLINE": "1",
    }
