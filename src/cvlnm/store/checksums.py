"""Remembers the checksum of each download that has none in the config, from its first use."""

from pathlib import Path

from cvlnm.files.digests import fingerprint
from cvlnm.files.records import read_versioned
from cvlnm.files.text import write_json
from cvlnm.settings import Settings
from cvlnm.settings.data import Download

FORMAT = 1


def archive_of(settings: Settings, row: Download) -> Path:
    return settings.data_dir / "downloads" / row.file_name


def first_checksum(settings: Settings, row: Download) -> str | None:
    record = _record_of(settings, row)
    return read_versioned(record, FORMAT)["sha256"] if record.exists() else None


def record_first_checksum(settings: Settings, row: Download, sha256: str) -> None:
    write_json(_record_of(settings, row), {"format": FORMAT, "url": row.url, "sha256": sha256})


def _record_of(settings: Settings, row: Download) -> Path:
    """No rule declares this file, so it outlives the download."""
    return settings.results_dir / "store" / "checksums" / f"{fingerprint(row.url)}.json"
