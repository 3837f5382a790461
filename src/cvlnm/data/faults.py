"""Collects what is wrong with a user's file, so that it can all be mended at once."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cvlnm.errors import CvlnmError

SHOWN = 10

logger = logging.getLogger(__name__)


class NoCaption(ValueError):
    """A record is sound, but its caption is empty."""


class NoColumns(CvlnmError):
    """A table has no columns for the photo and the caption."""


class Faults:
    def __init__(self, path: Path, may_lack_captions: bool = False) -> None:
        self._path, self._may_lack_captions = path, may_lack_captions
        self._found: list[str] = []
        self._warned: Counter[str] = Counter()
        self._first_places: dict[str, str] = {}

    def warn(self, place: str, outcome: str) -> None:
        self._warned[outcome] += 1
        self._first_places.setdefault(outcome, place)

    def report(self) -> None:
        """Raise the faults if there are any, and otherwise log the warnings."""
        if self._found:
            raise CvlnmError(str(self))
        for outcome, count in self._warned.items():
            message = "%s: %s: %d, the first being %s."
            logger.warning(message, self._path, outcome, count, self._first_places[outcome])

    def add(self, place: str, fault_and_remedy: str) -> None:
        self._found.append(f"{self._path}: {place}: {fault_and_remedy}")

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Notes a record that cannot be parsed, and goes on."""
        try:
            yield
        except KeyError as error:
            self.add(place, f"it lacks {error}. Mend or remove it.")
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            if self._may_lack_captions and isinstance(error, NoCaption):
                self.warn(place, "Records with an empty caption are left out")
            else:
                self.add(place, f"{error}. Mend or remove it.")

    def __str__(self) -> str:
        more = len(self._found) - SHOWN
        return "\n".join(self._found[:SHOWN] + [f"{self._path} has {more} more."] * (more > 0))


@contextmanager
def collecting_faults(path: Path) -> Iterator[Faults]:
    yield (faults := Faults(path))
    faults.report()
