"""The neural modules, and which of them a Penn tag belongs to."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache

from cvlnm.data.vocabulary import Spelling
from cvlnm.settings.data import ModuleTable

MODULES = ("object", "attribute", "relation", "function")
ALL_MODULES = (*MODULES, "extra")
"""These are the paper's modules and the one that a user may add."""
FUNCTION = MODULES.index("function")


@cache
def module_of(tag: str, table: ModuleTable) -> int:
    """Return the index in ALL_MODULES of the first module that lists `tag`, or else FUNCTION."""
    for module in ("extra", "object", "attribute", "relation"):
        if any(fnmatchcase(tag, pattern) for pattern in getattr(table, module)):
            return ALL_MODULES.index(module)
    return FUNCTION


def labels_of(
    spelling: Spelling, length: int, tags: Sequence[str], table: ModuleTable
) -> list[int]:
    """Return the module of each token: that of its word, or FUNCTION for punctuation."""
    modules = {
        place: module_of(tag, table)
        for (_, places), tag in zip(spelling, tags, strict=True)
        for place in places
    }
    return [modules.get(place, FUNCTION) for place in range(length)]
