"""Fetches a jar with Maven's own client, which knows the user's mirrors and proxies."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"


def run_maven(coordinates: str, path: Path) -> None:
    """Write the jar `GROUP:ARTIFACT:VERSION[:CLASSIFIER]` to `path`, without its dependencies."""
    parts = coordinates.split(":")
    artifact = ":".join([*parts[:3], "jar", *parts[3:]])
    # Maven's usual cache would keep a second copy in the home folder, whose quota may be small.
    with TemporaryDirectory(prefix=".maven-", dir=path.parent.absolute()) as folder:
        options = [f"-Dartifact={artifact}", "-DoutputDirectory=jar", "-Dmaven.repo.local=cache"]
        command = ["mvn", "--batch-mode", "--quiet", "--strict-checksums", COPY_GOAL, *options]
        subprocess.run(command, cwd=folder, check=True)
        (jar,) = Path(folder, "jar").iterdir()
        jar.replace(path)
