"""A part, and the process that runs it. It imports nothing that could be missing."""

import json
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

type Findings = Iterator[dict[str, Any] | None]
"""A part yields results as they come, so that a failure loses none, and `ALONE` at most once."""

ALONE = None
"""A part yields this before it times anything, and goes on when no other part is at work."""
RESULTS, READY, LOG = "results.json", "ready", "log.txt"


class Part(NamedTuple):
    name: str
    function: str
    """The `module:name` of a function from a folder and the arguments to `Findings`."""
    arguments: dict[str, Any]


def perform(part: Part, folder: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Its traceback shows where it hung.
    results: dict[str, Any] = {}
    (own := folder / "files").mkdir()
    for found in resolve_name(part.function)(own, **part.arguments):
        if found is ALONE:
            (folder / READY).touch()
            input()
        else:
            results |= found
            (partial := folder / "partial.json").write_text(json.dumps(results))
            partial.replace(folder / RESULTS)


if __name__ == "__main__":
    perform(Part(*json.loads(sys.argv[1])), Path(sys.argv[2]))
