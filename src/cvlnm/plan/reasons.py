"""Says why a step has to run, by comparing it with an earlier one of its stage."""

import json
from collections.abc import Iterable

from cvlnm.plan.keys import omitted_value
from cvlnm.plan.request import Request
from cvlnm.plan.stages import STAGES
from cvlnm.settings.dotted import leaves
from cvlnm.settings.model import ModelSettings
from cvlnm.store.ledger import Entry, Ledger
from cvlnm.store.step import MADE_WITH, Step

REDO = "a redo was asked for, and the old run is kept"


def reasons(request: Request, pending: Iterable[Step]) -> list[str]:
    """Return a line for each of these steps that says why it will run."""
    ledger, ids, lines = Ledger.of(request.store), {step.id for step in pending}, {}
    for run, address, step in request.asked():
        if step.id in ids and step.id not in lines:
            before = ledger.uses.get(step.settings.dataset, {}).get(run, {}).get(address)
            is_redo = step.redone_at == request.plans.redos.now
            why = REDO if is_redo else _why(step, ledger, before)
            lines[step.id] = f"{address} of {run} will run: {why}."
    return list(lines.values())


def changed_settings(step: Step, old: Entry) -> dict[str, tuple[str, str]]:
    """Return the old and the new value, as JSON, of each setting that differs."""
    was, now = (_settings(step, entry) for entry in (old, Entry.of(step)))
    unused = _unused_sections(was) + _unused_sections(now)
    pairs = {x: (_shown(x, was), _shown(x, now)) for x in was | now if not x.startswith(unused)}
    return {key: (a, b) for key, (a, b) in pairs.items() if a != b}


def _why(step: Step, ledger: Ledger, before: str | None) -> str:
    """`before` is the id that the experiment had in this place, if any."""
    if before in ledger.steps and before != step.id and before.startswith(f"{step.name}/"):
        return "; ".join(_changes(step, ledger.steps[before]))
    if step.id in ledger.steps:
        return "it was left unfinished, or deleted"
    others = {
        other: _changes(step, entry)
        for other, entry in ledger.steps.items()
        if other.startswith(f"{step.name}/") and (step.store / other / MADE_WITH).exists()
    }
    if not others:
        return "it has not run before"
    nearest = min(others, key=lambda other: len(others[other]))
    return f"unlike {nearest}, {'; '.join(others[nearest])}"


def _changes(step: Step, old: Entry) -> list[str]:
    found = [f"{key} was {a} and is {b}" for key, (a, b) in changed_settings(step, old).items()]
    if old.version != step.version:
        found.append("its stage has a new version")
    if old.edit != step.edit:
        found.append("its source code was edited")
    if old.sources is not None:
        changed = (name for name, digest in step.digests.items() if old.sources.get(name) != digest)
        found += dict.fromkeys(f"{step.sources[name].path} has changed" for name in changed)
        found += [f"it no longer reads {name}" for name in old.sources.keys() - step.digests.keys()]
    if earlier := dict.fromkeys(x.name for x in step.upstream.values() if x.id not in old.reads):
        found.append(f"{', '.join(earlier)} changed upstream")
    if not found:  # Format 1 recorded neither files nor redos.
        files = " or ".join(str(source.path) for source in step.sources.values() if source.digest)
        unknown = old.sources is None and files
        found.append(f"{files} has changed" if unknown else "a redo was made or undone")
    return found


def _settings(step: Step, entry: Entry) -> dict[str, object]:
    values = dict(leaves(entry.settings), dataset=entry.dataset)
    return {
        STAGES[step.name].length if key == "length" else key: value for key, value in values.items()
    }


def _unused_sections(values: dict[str, object]) -> tuple[str, ...]:
    """Return the sections that are in no key, and so would seem to be at their defaults."""
    switches = {
        key: values[f"model.{key}"] for key in ("drafter", "deliberate") if f"model.{key}" in values
    }
    sections = ModelSettings.model_construct(**switches).unused_sections - {"options"}  # type: ignore[arg-type]
    return tuple(f"model.{section}." for section in sections)


def _shown(key: str, values: dict[str, object]) -> str:
    return json.dumps(values.get(key, omitted_value(key)), ensure_ascii=False)
