"""Finds the source files behind a rule: its script, and all of the library that this imports."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from cvlnm.files.digests import file_digest

PACKAGE = Path(__file__).parents[1]
SCRIPTS = PACKAGE / "shipped/workflow/scripts"
PLUMBING = {"errors", "files", "settings", "store"}
"""These shape no result, except by the settings' defaults, which are watched apart."""
IMPORT = re.compile(r"^ *from cvlnm\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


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
    for module, names in IMPORT.findall(text):
        if module.partition(".")[0] not in PLUMBING:
            path = PACKAGE.joinpath(*module.split("."))
            inner = (path / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names)))
            yield from filter(Path.is_file, (path.with_suffix(".py"), *inner))
