"""Writes the reference of `cvlnm.parts`: `python docs/make_parts.py > docs/parts.md`.

It shows each name's docstring, and those of its members. A member without one is left out.
"""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise

from cvlnm import parts

INTRODUCTION = """# Reference of `cvlnm.parts`

From these you build [a drafter or a module of your own](own-ideas.md).
A member that is not listed here is internal, and may change.
This page is made from the docstrings by `python docs/make_parts.py > docs/parts.md`.
"""
INTERNAL = {
    "Linear": {"alike"},
    "MultiHeadAttention": {"queries"},
    "ParallelDrafter": {"follow", "opening"},
    "Rows": {"full", "places", "with_seats"},
    "Tokens": {"next_of", "of_captions"},
}


def reference() -> str:
    return INTRODUCTION + "".join(f"\n{text}\n" for name in parts.__all__ for text in entry(name))


def entry(name: str) -> Iterator[str]:
    part = getattr(parts, name)
    node = definition(part)
    yield f"## `{name}`"
    if not isinstance(node, ast.ClassDef):
        yield from (f"```python\n{signature(node)}\n```", description(node))
        return
    bases = [x for x in part.__mro__[1:] if x.__module__.startswith("cvlnm")]
    listed = [x.__name__ for x in bases if x.__name__ in parts.__all__]
    for method in node.body:
        if isinstance(method, ast.FunctionDef) and method.name == "__init__":
            yield f"```python\n{signature(method).replace('__init__', name)}\n```"
    yield description(node)
    if listed:
        yield f"It also has the members of [`{listed[0]}`](#{listed[0].lower()})."
    # What it inherits from an internal class is shown as its own.
    nodes = [node, *(definition(x) for x in bases if not listed)]
    if items := [item for each in nodes for item in members(each)]:
        yield "\n".join(items)


def members(node: ast.ClassDef) -> Iterator[str]:
    for member, following in pairwise([*node.body, None]):
        match member, following:
            case ast.AnnAssign(ast.Name(name), kind), ast.Expr(ast.Constant(str(text))):
                heading = f"`{name}: {ast.unparse(kind)}`"
            case ast.FunctionDef(name), _ if text := ast.get_docstring(member):
                marks = set(map(ast.unparse, member.decorator_list))
                heading = f"`{signature(member)}`" + " (you define it)" * (
                    "abstractmethod" in marks
                )
                if "cached_property" in marks:
                    heading = f"`{name}: {ast.unparse(member.returns)}`"
            case _:
                continue
        if not (name.startswith("_") or name in INTERNAL.get(node.name, ())):
            yield f"- {heading}: {' '.join(text.split())}"


def definition(part: type) -> ast.AST:
    return ast.parse(inspect.getsource(part)).body[0]


def description(node: ast.AST) -> str:
    if not (text := ast.get_docstring(node)):
        raise ValueError(f"{node.name} has no docstring")
    return text


def signature(function: ast.FunctionDef) -> str:
    arguments = ast.unparse(function.args).removeprefix("self").removeprefix(", ")
    result = ast.unparse(function.returns)
    return f"{function.name}({arguments})" + f" -> {result}" * (result != "None")


if __name__ == "__main__":
    print(reference(), end="")
