"""The neural modules, and which of them a Penn tag belongs to."""

from fnmatch import fnmatchcase
from functools import cache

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
