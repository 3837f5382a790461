"""Keeps a cell of a CSV file text, where a spreadsheet would run it as a formula."""

import re

_FORMULA = r"'*\s*[=+\-@]"


def for_csv(text: str) -> str:
    return f"'{text}" if re.match(_FORMULA, text) else text


def from_csv(cell: str) -> str:
    """Return the text that `for_csv` was given."""
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell
