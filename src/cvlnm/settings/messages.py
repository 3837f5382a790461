"""Says what is wrong with a setting, and what was probably meant."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import get_args

from pydantic_core import ErrorDetails

from cvlnm.settings import Settings
from cvlnm.settings.section import Section

LISTS = ("experiments", "tables")
"""Keys of a preset that add to the files of these names."""
STRUCTURE = ("base", "recipe", "members", "sweep")
"""The keys of an experiment that are not settings."""


def sections(
    section: type[Section] = Settings, prefix: str = ""
) -> Iterator[tuple[str, type[Section]]]:
    """Every section, with the prefix of its keys."""
    yield prefix, section
    for name, field in section.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from sections(kind, f"{prefix}{name}.")


def explain(fault: ErrorDetails) -> str:
    keys = [str(key) for key in fault["loc"]]
    name = ".".join(keys)
    match fault["type"]:
        case "extra_forbidden":
            # All rows of downloads have the same keys, whatever their names.
            prefix = "downloads." if keys[0] == "downloads" else name.removesuffix(keys[-1])
            return f"{name} is not a setting. {suggest_setting(keys[-1], prefix)}"
        case "missing":
            return f"{name} is missing. Add it, or check the spelling of {'.'.join(keys[:-1])}."
        case "value_error":
            return f"in {name or 'these settings'}, {fault['ctx']['error']}."
        case "tuple_type" | "list_type":
            return f"{name} is a list. Write its values in brackets, as in {keys[-1]}: [a, b]."
        case "model_type":
            return f"{name} is a section. Give its keys, as in {keys[-1]}: {{key: value}}."
    return f"{name} cannot be {fault['input']!r}. {fault['msg']}."


def suggest_setting(key: str, prefix: str) -> str:
    if "." in key:
        outer, inner = key.split(".", 1)
        return f"Write {outer}: {{{inner}: ...}}."
    known = {start: list(section.model_fields) for start, section in sections()}
    if not prefix and key not in LISTS + STRUCTURE:
        known[""] += LISTS + STRUCTURE
    elsewhere = [start + key for start, fields in known.items() if key in fields]
    if elsewhere and not get_close_matches(key, known[prefix], cutoff=0.8):
        return f"Did you mean {' or '.join(elsewhere)}?"
    return suggest(key, known[prefix])


def suggest(name: str, known: Iterable[str]) -> str:
    known = list(known)
    spellings = {each.lower(): each for each in known}
    if close := get_close_matches(name.lower(), spellings, n=1):
        return f"Did you mean {spellings[close[0]]}?"
    return f"Choose from: {', '.join(known)}."
