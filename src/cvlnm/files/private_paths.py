"""Removes the folders of the user's machine from what is published."""

import re
from typing import Any

from cvlnm.errors import CvlnmError

_ROOT = r"(?:~[\w.-]*|\.\.)?/"
_IN_A_NAME = re.compile(rf"(?<![^\s@]){_ROOT}(?:.*/)?(?=[^/\s])")
_IN_A_SENTENCE = re.compile(
    rf"""(?<![^\s@=('"`\[]){_ROOT}(?:(?:(?![.:] | /)[^/\n])+/)*(?=[^/\s])"""
)


def without_paths(content: Any) -> Any:
    """Return JSON content in which each path that leaves the working folder is cut to `./name`.

    The result is still a path, so nothing takes it for a name on the Hub.
    """
    match content:
        case str():
            return (_IN_A_SENTENCE if content.endswith(".") else _IN_A_NAME).sub("./", content)
        case list() | tuple():
            return [without_paths(item) for item in content]
        case dict():
            names: dict[str, str] = {}
            for key in content:
                if (first := names.setdefault(without_paths(key), key)) != key:
                    raise CvlnmError(
                        f"{first} and {key} differ only in their folders, which are not published. "
                        "Rename one of them."
                    )
            return {name: without_paths(content[key]) for name, key in names.items()}
    return content
