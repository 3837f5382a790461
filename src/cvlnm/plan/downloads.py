"""Stands downloads in for the inputs that `data_dir` lacks, before any of them exists."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cvlnm.data.names import is_photo
from cvlnm.files.digests import fingerprint
from cvlnm.settings import Settings
from cvlnm.settings.data import Download
from cvlnm.store.checksums import archive_of, first_checksum
from cvlnm.store.sources import Source, file_digests, user_folder
from cvlnm.store.step import Step

STANZA_RELEASE = "1.15.0"


class Downloads:
    """The steps that fetch files. They belong to no run, and no edit or redo changes their keys."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def steps(self) -> dict[str, Step]:
        """Return one for each row of `downloads`."""
        return {
            name: self._step(
                "download",
                row=name,
                content=self._content(row),
                parts=row.members or row.file_name,
            )
            for name, row in self._settings.downloads.items()
        }

    @cached_property
    def stanza(self) -> Step:
        return self._step("stanza", release=STANZA_RELEASE)

    def file(self, path: Path) -> Source | None:
        """Return what a row provides at `path`, unless the user has it."""
        return None if path.exists() else self._provided.get(path)

    def folder(self, setting: str, path: Path, needs: Callable[[Path], bool]) -> Source | None:
        """Return a folder that rows fill, with links to the user's parts, unless they have all."""
        wanted = [part for part in self._provided if part.parent == path and needs(part)]
        if all(part.exists() for part in wanted):
            return None
        has_merged_parts = path.is_dir() and any(is_photo(file.name) for file in path.iterdir())
        if has_merged_parts:
            return None
        parts = {part.name: self.file(part) or own_part(setting, part) for part in wanted}
        places = {
            name: str(part.path.absolute()) for name, part in parts.items() if not part.made_by
        }
        makers = [maker for part in parts.values() for maker in part.made_by]
        links = self._step("links", own=places, downloaded=[maker.key for maker in makers])
        step = replace(links, sources=parts)
        return Source(
            step.folder / "data",
            fingerprint({name: part.digest for name, part in parts.items()}),
            "\n".join(part.fault for part in parts.values() if part.fault),
            (*makers, step),
        )

    @cached_property
    def _provided(self) -> dict[Path, Source]:
        provided = {}
        for name, row in self._settings.downloads.items():
            step = self.steps[name]
            for member in row.members or [""]:
                part = Path(member or row.file_name).name
                digest = fingerprint(step.choices["content"], member)
                source = Source(step.folder / "data" / part, digest, made_by=(step,))
                provided[self._settings.data_dir / row.folder / part] = source
        return provided

    def _content(self, row: Download) -> str:
        """Name a file's content by its checksum, or by its address if it is what first came.

        So a row without a checksum has one key before and after its download.
        """
        first = first_checksum(self._settings, row)
        if row.sha256:
            return row.url if row.sha256 == first else row.sha256
        archive = archive_of(self._settings, row)
        found = _digest(archive) if first and archive.is_file() else first
        return found if found and found != first else row.url

    def _step(self, name: str, **choices: Any) -> Step:
        return Step(name, self._settings, choices, is_shared=True)


def own_part(setting: str, path: Path) -> Source:
    if path.is_dir():
        return user_folder(setting, path, photos_only=True)
    return Source(path, _digest(path))


def _digest(file: Path) -> str:
    return file_digests(file, ["."])["."]
