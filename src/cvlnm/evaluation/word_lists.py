"""Reading the word lists that define CHAIR and WMD."""

import re
from pathlib import Path

from cvlnm.errors import CvlnmError


def read_rows(path: Path) -> dict[int, list[str]]:
    """The lower-cased names on each line that has any, by line number."""
    try:
        lines = path.read_text("utf-8-sig").lower().splitlines()
    except OSError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise CvlnmError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    rows = {number: names for number, line in enumerate(lines, 1) if (names := _names(line))}
    if not rows:
        raise CvlnmError(f"{path} has no words. Replace it.")
    return rows


def _names(line: str) -> list[str]:
    cells = re.split("[,;\t]", line.replace('"', ""))
    return [" ".join(cell.split()) for cell in cells if cell.strip()]
