"""Imports a set of files under a name of their own, so that two versions can live side by side."""

import builtins
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from cvlnm.runtime.import_paths import NEVER_OWN

_numbers = count()


class SourceFile(NamedTuple):
    path: Path
    content: bytes


class PrivatePackage(MetaPathFinder, Loader):
    """Imports `files`, which are keyed by relative name, so that they find one another first."""

    def __init__(
        self,
        files: Mapping[str, SourceFile],
        guard: Callable[[Path], AbstractContextManager] = nullcontext,
    ) -> None:
        """Register the importer. Each file will run inside `guard`."""
        self._name, self._guard = f"own_code_{next(_numbers)}", guard
        self._files = {f"{self._name}/{name}": file for name, file in files.items()}
        self._tops = {Path(name).parts[0].removesuffix(".py") for name in files} - NEVER_OWN
        sys.meta_path.insert(0, self)  # It stays, for the imports inside functions.
        if (folder := str(Path.cwd())) not in sys.path:  # For imports that are no statements.
            sys.path.append(folder)

    def load(self, module: str) -> ModuleType:
        return import_module(f"{self._name}.{module}")

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        stem = fullname.replace(".", "/")
        file = self._files.get(f"{stem}.py") or self._files.get(f"{stem}/__init__.py")
        is_package = any(name.startswith(f"{stem}/") for name in self._files)
        if not (file or is_package):
            return None
        return ModuleSpec(fullname, self, loader_state=file, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ and (file := module.__spec__.loader_state):
            own_builtins = vars(builtins) | {"__import__": self._import}
            vars(module).update(__file__=str(file.path), __builtins__=own_builtins)
            with self._guard(file.path):
                exec(compile(file.content, file.path, "exec"), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or top not in self._tops:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self._name}.{name}", fromlist=fromlist)
        return module if fromlist else self.load(top)
