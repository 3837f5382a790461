"""A user's own metric of one caption, named as `file:function`."""

import ast
import inspect
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from cvlnm.data.images import read_image
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import Corpus, Entry, ImageId
from cvlnm.evaluation.measures import NEEDS_PHOTOS, Metric, Outcomes, mean
from cvlnm.runtime.import_paths import file_of, with_imported_files
from cvlnm.runtime.private_package import PrivatePackage, SourceFile

OWN_NAME = re.compile(r"(?P<file>.+\.py|\w+(\.\w+)*):(?P<function>\w+)")
_REMEDY = "Define it as f(caption, references), or as f(caption, references, image)."


def own_metric(name: str) -> Metric:
    """Runs none of the user's code, so that a plan or a table may name it."""
    _, module, function = _parts(name)
    return Metric(
        {name: f"{function} ({module})"},
        partial(_measure, name),
        needs=NEEDS_PHOTOS if _takes_image(name) else {},
        on_request=name,
        streams=True,
    )


def source_files(name: str) -> dict[str, Path]:
    """The function's file, and the user's files that it imports, by their relative names."""
    file, module, _ = _parts(name)
    if not (file and file.is_file()):
        expected = file or f"{module.replace('.', '/')}.py"
        raise CvlnmError(f"There is no {expected} for {name}. Put it in the working folder.")
    return with_imported_files(file, module)


def _parts(name: str) -> tuple[Path | None, str, str]:
    place, _, function = name.rpartition(":")
    if not place.endswith(".py"):
        return file_of(place), place, function
    return Path(place).expanduser(), Path(place).stem.replace(".", "_"), function


def _takes_image(name: str) -> bool:
    """Whether any of its files defines such a function with that parameter."""
    with suppress(CvlnmError, OSError, SyntaxError):  # Running it will report these.
        trees = [ast.parse(file.read_bytes()) for file in source_files(name).values()]
        return any(
            isinstance(node, ast.FunctionDef)
            and node.name == _parts(name)[2]
            and "image" in (x.arg for x in (*node.args.args, *node.args.kwonlyargs))
            for tree in trees
            for node in ast.walk(tree)
        )
    return False


def _measure(
    name: str, corpora: Iterable[Corpus], images: Mapping[ImageId, Path] | None = None
) -> Iterator[Outcomes]:
    function = _load(name, takes_image=bool(images))

    def score(entry: Entry) -> float:
        photo = {"image": read_image(images[entry.image])} if images else {}
        value = function(entry.raw_caption, list(entry.raw_references), **photo)
        with suppress(TypeError, ValueError):
            if math.isfinite(value):
                return float(value)
        raise CvlnmError(
            f"{name} gave {value!r:.60} for the caption {entry.raw_caption!r:.100} of image "
            f"{entry.image!r}. Make it return one finite number."
        )

    return ({name: mean(list(map(score, corpus)))} for corpus in corpora)


def _load(name: str, takes_image: bool) -> Callable[..., Any]:
    """An error in the user's code keeps its traceback, which is what they need."""
    file, module, function = _parts(name)
    files = {key: SourceFile(x, x.read_bytes()) for key, x in source_files(name).items()}
    found = getattr(PrivatePackage(files).load(module), function, None)
    if not callable(found):
        raise CvlnmError(f"{file} has no function {function}. {_REMEDY}")
    try:
        inspect.signature(found).bind("", [], **({"image": None} if takes_image else {}))
    except TypeError as error:
        raise CvlnmError(f"{name} cannot be called: {error}. {_REMEDY}") from None
    return found
