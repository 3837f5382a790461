"""What the store holds, what still uses each part, and pruning."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.experiments import METRICS_FORMAT
from cvlnm.files.locks import is_locked
from cvlnm.files.records import check_format
from cvlnm.files.text import read_json
from cvlnm.settings.messages import suggest
from cvlnm.store.ledger import Ledger
from cvlnm.store.step import CHECKPOINTS, MADE_WITH, checkpoints_of

RUNNING_JOB = "a running job"

type State = Literal["running", "finished", "unfinished", "resumable"]


@dataclass(frozen=True)
class Stored:
    id: str
    state: State
    bytes: int
    used_by: list[str]
    dataset: str | None = None
    settings: dict[str, Any] | None = None
    """None where the ledger has no entry, as for a download."""


def inventory(results: Path) -> list[Stored]:
    store = results / "store"
    if not store.is_dir():
        raise CvlnmError(f"{results} has no store. Give the folder that results_dir names.")
    folders = {f"{f.parent.name}/{f.name}": f for f in sorted(store.glob("*/*")) if f.is_dir()}
    states = {name: _state(folder) for name, folder in folders.items()}
    ledger = Ledger.of(store)
    entries = dict(ledger.steps)
    reads = defaultdict(list, {name: list(entry.reads) for name, entry in entries.items()})
    for name, folder in folders.items():
        if run := checkpoints_of(folder):
            checkpoints = f"{CHECKPOINTS}/{run.name}"
            if name in entries:
                entries[checkpoints] = entries[name]
            # A longer run will go on from them, though its job may still be queued.
            for step in ledger.at_any_length(name):
                reads[step].append(checkpoints)
    running = [(RUNNING_JOB, name) for name, state in states.items() if state == "running"]
    users = _users([*_asked(ledger), *_published(results), *running], reads)
    return [
        Stored(
            name,
            states[name],
            sum((parent / file).lstat().st_size for parent, _, fs in folder.walk() for file in fs),
            sorted(users[name]),
            **(
                entries[name].model_dump(include={"dataset", "settings"}) if name in entries else {}
            ),
        )
        for name, folder in folders.items()
    ]


def named(stored: Sequence[Stored], ids: Sequence[str]) -> list[Stored]:
    by_id = {item.id: item for item in stored}
    for name in ids:
        if name not in by_id:
            raise CvlnmError(f"The store has no {name}. {suggest(name, by_id)}")
    return [by_id[name] for name in dict.fromkeys(ids)]


def superseded(stored: Sequence[Stored]) -> list[Stored]:
    """Return the parts that nothing uses. Those that the ledger does not know never count."""
    return [item for item in stored if item.settings is not None and not item.used_by]


def prune(results: Path, agreed: Sequence[Stored]) -> None:
    """Delete these parts, unless a command has come to need one while the user was deciding."""
    now = named(inventory(results), [item.id for item in agreed])
    for before, item in zip(agreed, now, strict=True):
        if needs := set(item.used_by) - (set(before.used_by) - {RUNNING_JOB}):
            raise CvlnmError(f"{item.id} is now used by {min(needs)}. Nothing was deleted.")
    for item in now:
        folder = results / "store" / item.id
        # Renamed first, so that half a result is never taken for a whole one.
        shutil.rmtree(folder.rename(folder.with_name(f"{folder.name}-pruned")))


def _state(folder: Path) -> State:
    if any(map(is_locked, folder.glob("*.lock"))):
        return "running"
    if (folder / MADE_WITH).exists():
        return "finished"
    return "resumable" if any(folder.glob("*.pt")) else "unfinished"


def _asked(ledger: Ledger) -> Iterator[tuple[str, str]]:
    for experiments in ledger.uses.values():
        for experiment, steps in experiments.items():
            yield from ((experiment, name) for name in steps.values())


def _published(results: Path) -> Iterator[tuple[str, str]]:
    for folder in results.iterdir():
        for file in folder.rglob("metrics.json") if folder.name != "store" else ():
            match read_json(file):  # Any other is the user's own.
                case {"experiment": str(user), "provenance": {"steps": dict(steps)}} as metrics:
                    check_format(file, metrics.get("format"), METRICS_FORMAT)
                    yield from ((user, f"{name}/{key}") for name, key in steps.items())


def _users(
    direct: list[tuple[str, str]], reads: Mapping[str, Sequence[str]]
) -> defaultdict[str, set[str]]:
    """Return each step's users. Whoever uses a step also uses all that it reads."""
    users: defaultdict[str, set[str]] = defaultdict(set)
    while direct:
        user, name = direct.pop()
        if user not in users[name]:
            users[name].add(user)
            direct += [(user, earlier) for earlier in reads.get(name, ())]
    return users
