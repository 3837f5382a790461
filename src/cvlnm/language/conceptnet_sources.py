"""The edges between English concepts, from ConceptNet's dump or a conceptnet-lite database."""

import gzip
import io
import sqlite3
import zlib
from collections.abc import Generator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.files.progress import progress

ENGLISH = b"/c/en/"
FIRST_ROWS = 10
BUFFER_BYTES = 1 << 20

ENGLISH_EDGES = """
    SELECT edge.id, relation.name, start_label.text, end_label.text, edge.etc
    FROM language
    JOIN label AS start_label ON start_label.language_id = language.id
    JOIN concept AS start_concept ON start_concept.label_id = start_label.id
    JOIN edge ON edge.start_id = start_concept.id
    JOIN concept AS end_concept ON end_concept.id = edge.end_id
    JOIN label AS end_label ON end_label.id = end_concept.label_id
    JOIN relation ON relation.id = edge.relation_id
    WHERE language.name = 'en' AND end_label.language_id = language.id
"""


class Edge(NamedTuple):
    """An edge as its source spells it, without senses."""

    place: str
    relation: str
    start: str
    end: str
    details: str
    """The edge's JSON, which is left unparsed because most edges are never used."""


def english_edges(source: Path, most_rows: int | None = None) -> Generator[Edge]:
    if not source.is_file():
        raise CvlnmError(f"{source}: no such file. Check data.conceptnet.")
    is_database = source.suffix.lower() in (".db", ".sqlite", ".sqlite3")
    return _database_edges(source) if is_database else _dump_edges(source, most_rows)


def check_beginning(source: Path) -> None:
    """Raise unless the file begins as ConceptNet does. Its first English edge may be far in."""
    with closing(english_edges(source, FIRST_ROWS)) as edges:
        next(edges, None)


def _database_edges(path: Path) -> Generator[Edge]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            rows = database.execute(ENGLISH_EDGES)
            for number, *fields in progress(rows, "ConceptNet", unit=" edges", unit_scale=True):
                yield Edge(f"edge {number}", *fields)
    except sqlite3.Error as error:
        raise CvlnmError(
            f"{path} cannot be read as a conceptnet-lite database: {error}. "
            "Build it again, or set data.conceptnet to the dump."
        ) from error


def _dump_edges(path: Path, most_rows: int | None) -> Generator[Edge]:
    number = 0
    try:
        with _open_dump(path) as file:
            # Nine rows in ten are not English, so rows stay bytes until they prove to be.
            bounded = islice(iter(partial(file.readline, limits.LINE_LENGTH + 1), b""), most_rows)
            lines = progress(bounded, "ConceptNet", unit=" rows", unit_scale=True)
            for number, line in enumerate(lines, 1):
                limits.check_line(path, number, line)
                if not (row := line.rstrip()):
                    continue
                _, relation, start, end, details = row.split(b"\t")
                if details[:1] == b'"':  # As pandas and spreadsheets save JSON.
                    details = details[1:-1].replace(b'""', b'"')
                if relation[:3] != b"/r/" or start[:1] != b"/" or details[-1:] != b"}":
                    raise ValueError("not an edge")
                if start.startswith(ENGLISH) and end.startswith(ENGLISH):
                    name = relation[3:].decode()
                    yield Edge(f"line {number}", name, _term(start), _term(end), details.decode())
    except ValueError as error:
        raise CvlnmError(
            f"{path}, line {number}: not a row of the ConceptNet dump, which is UTF-8 with no "
            "header or title, and has five tab-separated columns: edge, /r/Relation, "
            "start and end, all unquoted, then JSON. "
            "Mend or delete the line, or download the dump again."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CvlnmError(
            f"{path} is cut short or is not sound gzip, after line {number}: {error}. "
            "Download the dump again."
        ) from error
    except OSError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Check data.conceptnet.") from error


def _open_dump(path: Path) -> io.BufferedReader:
    if path.suffix.lower() == ".gz":
        # GzipFile's own readline is written in Python; this one is not.
        return io.BufferedReader(gzip.open(path), BUFFER_BYTES)
    return path.open("rb")


def _term(node: bytes) -> str:
    return node.split(b"/")[3].decode()
