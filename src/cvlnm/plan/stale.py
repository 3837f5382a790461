"""Finds published files that a command leaves behind, although other settings made them."""

from collections.abc import Iterator
from pathlib import Path

from cvlnm.errors import CvlnmError
from cvlnm.plan.request import Request
from cvlnm.plan.targets import SCORE_FILES, needs_of, table_files
from cvlnm.settings.stored import StoredDecoding
from cvlnm.settings.tables import load_table, table_names
from cvlnm.store.ledger import Ledger


def stale_files(request: Request) -> Iterator[str]:
    results, published = request.settings.results_dir, Ledger.of(request.store).published
    asked = set(request.files)  # A rule that makes one of its outputs makes all of them.
    asked |= {x.with_name(name) for x in asked if x.name in SCORE_FILES for name in SCORE_FILES}
    asked |= {x.with_suffix(suffix) for x in asked for suffix in (".md", ".csv", ".png")}
    outdated = {
        results / name
        for name, step in published.items()
        if name.partition("/")[0] in request.experiments
        and (results / name).exists()
        and not _is_current(results / name, step, request)
    }
    yield from map(str, sorted(outdated - asked))
    for table in sorted(set(results.glob("tables/**/*.md")) - asked):
        if table.stem in table_names(request.catalogue):
            files = table_files(
                load_table(request.catalogue, table.stem), table.parent.name == "val"
            )
            rows = (results / x for x in files if x.parts[0] in request.experiments)
            since = table.stat().st_mtime
            if any(x in outdated or (x.exists() and x.stat().st_mtime > since) for x in rows):
                yield str(table)


def _is_current(file: Path, step: str, request: Request) -> bool:
    try:
        need, *_ = needs_of(str(file), request.catalogue)
        if file.name == "model":  # Its beam is in no step of its own.
            decoding = request.catalogue.settings(need.run).decoding
            if StoredDecoding.read(file).settings != decoding:
                return False
        return request.step(need).id == step
    except (CvlnmError, TypeError, ValueError):  # Today's settings cannot make it at all.
        return False
