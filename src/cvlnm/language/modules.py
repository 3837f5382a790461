"""The four neural modules, and which of them a Penn tag belongs to."""

from fnmatch import fnmatchcase
from functools import cache

from cvlnm.settings.data import ModuleTable

MODULES = ("object", "attribute", "relation", "function")
FUNCTION = MODULES.index("function")


@cache
def module_of(tag: str, table: ModuleTable) -> int:
    """The index in MODULES of the first module that lists `tag`, or else FUNCTION."""
    for module, patterns in enumerate((table.object, table.attribute, table.relation)):
        if any(fnmatchcase(tag, pattern) for pattern in patterns):
            return module
    return FUNCTION
