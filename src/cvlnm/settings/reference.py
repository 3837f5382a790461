"""Writes the reference of all settings: `python -m cvlnm.settings.reference > config/README.md`."""

import json
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from cvlnm.settings.messages import sections
from cvlnm.settings.section import Section

INTRODUCTION = """# Settings reference

[Settings](../docs/settings.md) explains how to give them. The defaults are the papers' values,
but for the [differences](../docs/differences.md).
This page is made from the code by `python -m cvlnm.settings.reference > config/README.md`.
"""


def reference() -> str:
    known = dict(sections())
    lines = [INTRODUCTION]
    for prefix, section in known.items():
        lines += [f"## `{prefix[:-1]}`" if prefix else "## Top level", "", f"{section.__doc__}", ""]
        lines += ["| Key | Default | Meaning |", "|---|---|---|"]
        lines += [
            f"| `{name}` | `{default(field)}` | {meaning(section, name)}{choices(field)} |"
            for name, field in section.model_fields.items()
            if f"{prefix}{name}." not in known
        ]
        lines.append("")
    return "\n".join(lines)


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return json.dumps(to_jsonable_python(field.get_default(call_default_factory=True))).replace(
        '"', ""
    )


def meaning(section: type[Section], name: str) -> str:
    """A field that only changes its parent's default keeps the parent's description."""
    fields = (getattr(owner, "model_fields", {}).get(name) for owner in section.__mro__)
    return next(field.description for field in fields if field and field.description)


def choices(field: FieldInfo) -> str:
    if get_origin(field.annotation) is not Literal:
        return ""
    return f" One of {', '.join(f'`{choice}`' for choice in get_args(field.annotation))}."


if __name__ == "__main__":
    print(reference(), end="")
