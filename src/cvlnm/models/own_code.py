"""A drafter or a module from the user's own files."""

import inspect
from contextlib import nullcontext
from pathlib import Path

from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import replacing
from cvlnm.files.folders import naming_file_in_errors
from cvlnm.runtime.import_paths import with_imported_files
from cvlnm.runtime.private_package import PrivatePackage, SourceFile
from cvlnm.settings.model import ModelSettings

OWN_CODE, HELPERS = "own_code.py", "own_files"
"""In a model folder: the class's file, and the folder of those that it imports."""


class OwnCode:
    """Reads its files once, so that a model is saved with the very code it was trained with."""

    def __init__(self, file: Path, settings: ModelSettings, names: list[str] | None = None) -> None:
        """`names` are those that a model folder lists. Without them, the imports are followed."""
        self._file, self._options, self._stored = file, settings.options, bool(names)
        self._module, _, self._name = settings.own_class.partition(":")
        paths = _places(file, names) if names else with_imported_files(file, self._module)
        try:
            self._files = {name: SourceFile(x, x.read_bytes()) for name, x in paths.items()}
        except OSError as error:
            raise CvlnmError(f"{error.filename}: {error.strerror}. Copy it again.") from error

    @property
    def names(self) -> list[str]:
        """The class's file comes first."""
        return list(self._files)

    def build[T](self, base: type[T], *sizes: int) -> T:
        # While the user works on the code, its traceback is what they need.
        package = PrivatePackage(
            self._files, naming_file_in_errors if self._stored else nullcontext
        )
        kind = getattr(package.load(self._module), self._name, None)
        if not (isinstance(kind, type) and issubclass(kind, base)):
            raise CvlnmError(
                f"{self._file} has no class {self._name} that derives from {base.__name__}. "
                "Define it, or mend the import path."
            )
        if lacking := sorted(getattr(kind, "__abstractmethods__", ())):
            raise CvlnmError(f"{self._file}: {self._name} lacks {', '.join(lacking)}. Define them.")
        try:
            inspect.signature(kind).bind(*sizes, **self._options)
        except TypeError as error:
            raise CvlnmError(
                f"{self._file}: {self._name} cannot take two sizes and model.options: {error}. "
                "Make them agree."
            ) from None
        return kind(*sizes, **self._options)

    def save(self, folder: Path) -> None:
        for name, path in _places(folder / OWN_CODE, self.names).items():
            with replacing(path) as partial:
                partial.write_bytes(self._files[name].content)


def _places(main: Path, names: list[str]) -> dict[str, Path]:
    return {names[0]: main} | {name: main.parent / HELPERS / name for name in names[1:]}
