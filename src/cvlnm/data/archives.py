"""Fetches a file, and takes from it what is wanted."""

import os
import shutil
import subprocess
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from filelock import FileLock

from cvlnm.data.maven import run_maven
from cvlnm.errors import CvlnmError
from cvlnm.settings.data import MAVEN

ARIA2_OPTIONS = (
    "--no-conf",
    "--continue",
    "--always-resume=false",  # Start again if the server ignores ranges.
    "--allow-overwrite",
    "--auto-file-renaming=false",
    "--file-allocation=none",
    "--follow-metalink=false",
    "--max-tries=20",
    "--retry-wait=2",
    "--async-dns=false",  # The system's resolver knows a cluster's own names.
    "--console-log-level=warn",
    "--download-result=hide",
)
RANGES_IGNORED = 8  # aria2's exit status
RUNS = 5


def fetch(url: str, path: Path) -> None:
    """Downloads to `path` unless it exists. It appears only once it is whole."""
    if path.exists():
        return
    if path.is_symlink():
        raise CvlnmError(f"{path} links to a missing {path.readlink()}. Mend or delete the link.")
    partial = path.with_name(f"{path.name}.partial")
    client, run = ("Maven", run_maven) if url.startswith(MAVEN) else ("aria2", run_aria2)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Runs with different results folders may share the downloads.
        with FileLock(path.with_name(f".{path.name}.lock")):
            if not path.exists():
                run(url.removeprefix(MAVEN), partial)
                partial.replace(path)
    except subprocess.CalledProcessError as error:
        raise CvlnmError(
            f"{url} could not be downloaded ({client}'s exit status is {error.returncode}). Run "
            f"again to resume, change that row's url in downloads, or put the file at {path}."
        ) from None
    except OSError as error:
        raise CvlnmError(
            f"{url} cannot be downloaded: {error}. Check that {client} is installed and that "
            f"data_dir can be written to, or put the file at {path}."
        ) from None


def run_aria2(url: str, path: Path) -> None:
    command = ["aria2c", *ARIA2_OPTIONS, f"--stop-with-process={os.getpid()}", f"--out={path.name}"]
    # aria2 gives up on ranges only in a run that has received nothing yet.
    for _ in range(RUNS):
        done = subprocess.run([*command, url], cwd=path.parent)
        if done.returncode != RANGES_IGNORED:
            break
    done.check_returncode()


def unpack(archive: Path, members: Sequence[str], folder: Path) -> None:
    """Puts these files or folders of a zip into `folder`. With none, copies the file itself."""
    folder.mkdir(parents=True)
    try:
        if not members:
            shutil.copyfile(archive, folder / archive.name)
            return
        with ZipFile(archive) as zipped:
            checksums: dict[str, int] = {}
            for member in members:
                extract(zipped, PurePosixPath(member), folder, checksums)
    except (BadZipFile, EOFError, zlib.error) as error:
        raise CvlnmError(
            f"{archive} is not a sound zip ({error}). Delete it to download it again."
        ) from None
    except OSError as error:
        raise CvlnmError(
            f"{archive} cannot be unpacked into {folder}: {error}. Check the disk's free space."
        ) from None


def extract(
    zipped: ZipFile, member: PurePosixPath, folder: Path, checksums: dict[str, int]
) -> None:
    entries = [e for e in zipped.infolist() if PurePosixPath(e.filename).is_relative_to(member)]
    if not entries:
        raise CvlnmError(
            f"{zipped.filename} holds no {member}. Replace the file, or change that row's members "
            "in downloads."
        )
    for entry in entries:
        if not entry.is_dir():
            entry.filename = str(PurePosixPath(entry.filename).relative_to(member.parent))
            if checksums.setdefault(zipped.extract(entry, folder), entry.CRC) != entry.CRC:
                raise CvlnmError(
                    f"{zipped.filename} holds different files that would both be unpacked as "
                    f"{entry.filename}. Remove that row's members in downloads to keep it packed."
                )
