"""Says why a step has to run, by comparing it with an earlier one of its stage."""

import json

from cvlnm.settings.dotted import leaves
from cvlnm.settings.model import ModelSettings
from cvlnm.settings.releases import first_default
from cvlnm.store.ledger import Entry, Ledger
from cvlnm.store.step import MADE_WITH, Step


def why(step: Step, ledger: Ledger, before: str | None) -> str:
    """`before` is the id that the experiment had in this place, if any."""
    if step.is_finished:
        return "its files are missing, or older than their inputs"
    if step.redone_at == step.redos.now:
        return "a redo was asked for, and the old run is kept"
    if before in ledger.steps and before != step.id and before.startswith(f"{step.name}/"):
        return "; ".join(_changes(step, ledger.steps[before]))
    if step.id in ledger.steps:
        return "it was left unfinished, or deleted"
    others = {
        other: _changes(step, entry)
        for other, entry in ledger.steps.items()
        if other.startswith(f"{step.name}/")
        and (step.folder.parents[1] / other / MADE_WITH).exists()
    }
    if not others:
        return "it has not run before"
    nearest = min(others, key=lambda other: len(others[other]))
    return f"unlike {nearest}, {'; '.join(others[nearest])}"


def _changes(step: Step, old: Entry) -> list[str]:
    new = Entry.of(step)
    was, now = (_settings(step, entry) for entry in (old, new))
    unused = _unused_sections(was) + _unused_sections(now)
    found = [
        f"{key} was {a} and is {b}"
        for key in was | now
        if not key.startswith(unused) and (a := _shown(key, was)) != (b := _shown(key, now))
    ]
    if old.version != new.version:
        found.append("its stage has a new version")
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
    return {step.stage.length if key == "length" else key: value for key, value in values.items()}


def _unused_sections(values: dict[str, object]) -> tuple[str, ...]:
    """They are in no key, so they would seem to be at their defaults."""
    switches = {
        key: values[f"model.{key}"] for key in ("drafter", "deliberate") if f"model.{key}" in values
    }
    sections = ModelSettings.model_construct(**switches).unused_sections - {"options"}  # type: ignore[arg-type]
    return tuple(f"model.{section}." for section in sections)


def _shown(key: str, values: dict[str, object]) -> str:
    return json.dumps(values.get(key, first_default(key)), ensure_ascii=False)
