"""Finds the source files behind a rule: its script, and all of the library that this imports."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from cvlnm.files.digests import file_digest

PACKAGE = Path(__file__).parents[1]
SCRIPTS = PACKAGE / "shipped/workflow/scripts"
PLUMBING = {"errors", "files", "store"}
"""These only keep results, and shape none."""
IMPORT = re.compile(r"^ *(?:from|import) (cvlnm\.|\.+)([\w.]*)(?: import (\([^)]*\)|.*))?", re.M)


@cache
def code_digests(*rules: str) -> dict[str, str]:
    """Return the digest of each file behind these rules, by its path in the package."""
    digests, waiting = {}, [f"{SCRIPTS.relative_to(PACKAGE)}/{rule}.py" for rule in rules]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = read_source(name)
            waiting += imported
    return digests


@cache
def read_source(name: str) -> tuple[str, list[str]]:
    """Return a file's digest, and the paths of those that it imports. Most serve many rules."""
    file = PACKAGE / name
    return file_digest(file), [x.relative_to(PACKAGE).as_posix() for x in _imported_by(file)]


def edited_files(digests: Mapping[str, str]) -> list[str]:
    """Return the names of those files that are gone, or no longer have these digests."""
    return [
        name.removeprefix("shipped/")
        for name, digest in digests.items()
        if not ((PACKAGE / name).is_file() and file_digest(PACKAGE / name) == digest)
    ]


def _imported_by(file: Path) -> Iterator[Path]:
    text = file.read_text(encoding="utf-8")
    if "iter_modules(__path__)" in text:  # The metrics and the losses are found by their folder.
        yield from file.parent.glob("*.py")
    if "PackageLoader(" in text:
        yield from file.parent.glob("templates/*")
    if file.is_relative_to(PACKAGE / "settings"):  # Or every stage would depend on all of them.
        return
    for start, module, names in IMPORT.findall(text):
        root = PACKAGE if start == "cvlnm." else file.parents[len(start) - 1]
        path = root.joinpath(*module.split("."))
        if not any(path.is_relative_to(PACKAGE / name) for name in PLUMBING):
            inner = (path / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names)))
            yield from filter(Path.is_file, (path.with_suffix(".py"), *inner))
