"""Running pycocoevalcap's jars.

Its own wrappers write into the install, follow the user's locale and wait for ever on a stuck Java.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from threading import Timer

from cvlnm.errors import CvlnmError

TIMEOUT_SECONDS = 600.0
INSTALL_JAVA = "Put a working Java 8 or later on PATH (conda-forge calls it openjdk)"

_OPTIONS = [
    "-Xmx2G",
    "-XX:-UsePerfData",
    "-Dfile.encoding=UTF-8",
    "-Dstdout.encoding=UTF-8",
    # METEOR cannot read its own numbers back where the locale has a decimal comma.
    "-Duser.language=en",
    "-Duser.country=US",
    "-Duser.language.format=en",
    "-Duser.country.format=US",
]


class JavaError(CvlnmError):
    """Java is absent or failed. The caller adds the remedy."""


@dataclass
class JavaProgram:
    """A running program that reads and writes lines."""

    process: Popen[str]
    log: Path
    timed_out_after: float | None = None

    def convert(self, lines: list[str]) -> list[str]:
        """Sends the whole input, and reads one line back for each."""
        with self._deadline():
            output, _ = self.process.communicate("".join(f"{line}\n" for line in lines))
            if self.process.returncode != 0 or output.count("\n") != len(lines):
                raise self._failure()
        return output.split("\n")[:-1]

    def ask(self, question: str, answer_lines: int = 1) -> list[str]:
        assert self.process.stdin and self.process.stdout
        with self._deadline():
            with suppress(BrokenPipeError):  # The missing answer reports it.
                print(question, file=self.process.stdin, flush=True)
            answers = [self.process.stdout.readline() for _ in range(answer_lines)]
            if not all(answers):
                raise self._failure()
        return [answer.strip() for answer in answers]

    def finish(self, result: Path, extra_seconds: float) -> None:
        """Waits for a program that answers in a file."""
        with self._deadline(extra_seconds):
            self.process.communicate()
            if self.process.returncode != 0 or not result.is_file():
                raise self._failure()

    @contextmanager
    def _deadline(self, extra_seconds: float = 0) -> Iterator[None]:
        seconds = TIMEOUT_SECONDS + extra_seconds

        def give_up() -> None:
            self.timed_out_after = seconds
            self.process.kill()

        watchdog = Timer(seconds, give_up)
        watchdog.start()
        try:
            yield
        finally:
            watchdog.cancel()

    def _failure(self) -> JavaError:
        status = self.process.wait()
        if self.timed_out_after is not None:
            return JavaError(f"Java gave no answer in {self.timed_out_after:g} seconds")
        log = self.log.read_text("utf-8", "replace")
        # Reports of progress may come before the fault.
        fault = re.search("^.*(Error|Exception)", log, re.MULTILINE)
        complaint = " ".join(log[fault.start() if fault else 0 :].split())[:300] or "no message"
        return JavaError(f"Java ended with status {status} and no full answer ({complaint})")


@contextmanager
def run_java(*arguments: str | Path) -> Iterator[JavaProgram]:
    """Starts Java in a temporary folder, and ends it on leaving."""
    java = shutil.which("java")
    if java is None:
        raise JavaError("Java is not on PATH")
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as stderr:
        try:
            process = Popen(
                [Path(java).absolute(), *_OPTIONS, *arguments],
                cwd=folder,
                stdin=PIPE,
                stdout=PIPE,
                stderr=stderr,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise JavaError(f"Java ({java}) cannot start: {error.strerror}") from error
        try:
            yield JavaProgram(process, log)
        finally:
            process.kill()
            with suppress(BrokenPipeError), process:  # Closes the pipes, unsent input and all.
                pass
