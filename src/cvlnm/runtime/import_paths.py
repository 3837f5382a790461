"""Finds the files behind an import path such as `ideas:MyDrafter`, without running any."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from pathlib import Path

NEVER_OWN = sys.stdlib_module_names | {"cvlnm"}


def file_of(import_path: str) -> Path | None:
    """Return the file behind an import path, from the working folder or else as installed."""
    module = import_path.partition(":")[0]
    return _file_in([Path()], module.split(".")) or _installed(module)


def own_files(import_path: str) -> dict[str, Path]:
    """Return the user's other files that the class's file needs, by their relative names."""
    if not (file := file_of(import_path)):
        return {}
    _, *others = with_imported_files(file, import_path.partition(":")[0]).items()
    return dict(others)


def with_imported_files(file: Path, module: str) -> dict[str, Path]:
    """Return `file`, and then all that it imports from the working folder or from its package."""
    found, unread = {module: file}, [module]
    while unread:
        importer = unread.pop()
        for name in _imports(found[importer], importer):
            top = name.partition(".")[0]
            if name in found or top in NEVER_OWN:
                continue
            in_package = top == module.partition(".")[0]
            if helper := file_of(name) if in_package else _file_in([Path()], name.split(".")):
                found[name] = helper
                unread.append(name)
    return {_relative_name(found[name], name): found[name] for name in (module, *sorted(found))}


def _relative_name(file: Path, module: str) -> str:
    return module.replace(".", "/") + ("/__init__.py" if file.name == "__init__.py" else ".py")


def _file_in(folders: Iterable[str | Path], parts: list[str]) -> Path | None:
    stems = (Path(folder, *parts) for folder in folders)
    files = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
    return next(filter(Path.is_file, files), None)


def _installed(module: str) -> Path | None:
    top, *inner = module.split(".")
    if not (spec := find_spec(top)):  # Asked for a dotted name, it would run the packages.
        return None
    if inner:
        return _file_in(spec.submodule_search_locations or (), inner)
    return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None


def _imports(file: Path, module: str) -> Iterator[str]:
    """Yield every imported name that may be a module, with the packages above it."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError):  # Running the file will report it.
        return
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # A relative import that leaves its package.
                base = resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{base}.{alias.name}" for alias in node.names]
    for name in names:
        yield from accumulate(name.split("."), "{}.{}".format)
