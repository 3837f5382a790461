"""How large and how deeply nested a user's file may be. docs/own-data.md lists the same."""

from pathlib import Path

from cvlnm.errors import CvlnmError

MB = 10**6
TEXT_BYTES = 800 * MB
"""Captions and lists. Conceptual Captions 3M has 560 MB, and captions grow tenfold in memory."""
ANNOTATION_BYTES = 2_000 * MB
"""Other JSON, and CoNLL-U. Visual Genome's attributes have 460 MB."""
SETTINGS_BYTES = MB
SETTINGS_VALUES = 100_000
FEATURE_BYTES = 200 * MB
"""The most bytes of one photo's features. A hundred bottom-up regions have 1 MB."""
MEMBER_BYTES = 1_000 * MB
"""The most bytes of one file in a tar or a zip, since it is read into memory."""
PNG_METADATA_BYTES = 64 * MB
"""The most bytes of a PNG's text or colour profile, once they are decompressed."""
SIDE_FILE_BYTES = 10 * MB
LINES = 10_000_000
LINE_LENGTH = 10_000_000
DEPTH = 100

TOO_DEEP = f"it is nested more than {DEPTH} levels deep, which is the limit"


def check_size(path: Path, limit: int | None) -> None:
    """Raise if the file is missing, or larger than any `limit`."""
    try:
        size = path.stat().st_size
    except OSError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Check the path.") from error
    if limit is not None and size > limit:
        raise CvlnmError(
            f"{path} has {size:,} bytes, and the limit for such a file is {limit // MB:,} MB. "
            "Check that it is the right file, or give a part of it."
        )


def check_line(path: Path, number: int, line: str | bytes) -> None:
    if len(line) > LINE_LENGTH:
        raise CvlnmError(
            f"{path}: line {number} is longer than the limit of {LINE_LENGTH:,} characters. "
            "Check that it is the right file, and that it has its line breaks."
        )
