"""Reads what the jobs that shared a step's work have written."""

from pathlib import Path
from typing import Any

from cvlnm.files.text import read_json


def collect_shards(folder: Path, shards: list[Path]) -> list[Any]:
    """Return their contents, and delete any that a try with another number of shards has left."""
    for leftover in set(folder.glob("shard-*.json")) - set(shards):
        leftover.unlink()
    return [read_json(shard, limit=None) for shard in shards]
