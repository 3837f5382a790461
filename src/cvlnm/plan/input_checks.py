"""Quick checks of the inputs' content and count, and of the disk, before a run's first job."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from zipfile import is_zipfile

from safetensors import SafetensorError, safe_open

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.metrics.spice import CORENLP_JARS
from cvlnm.files.disk import lack_of_room
from cvlnm.language.conceptnet_sources import check_beginning
from cvlnm.plan.downloads import own_part
from cvlnm.plan.stages import STAGES
from cvlnm.settings import Settings
from cvlnm.settings.data import MOST_SKIPPED
from cvlnm.store.checksums import archive_of
from cvlnm.store.step import Step

WEB_PAGES = (b"<html", b"<!doctype", b"<?xml")
"""A download that is refused often saves the server's answer under the file's name."""
ZIP, END_BYTES = b"PK\x03\x04", 512


def input_faults(pending: Sequence[Step]) -> Iterator[str]:
    """Yield what is wrong with the user's files that these steps will read."""
    readers = [x for step in pending for x in (step, *step.downloads)]
    own = {s.path: name for x in readers for name, s in x.sources.items() if not s.made_by}
    own |= {path / jar: jar for path, x in own.items() if x == "corenlp" for jar in CORENLP_JARS}
    faults = {path: _content_fault(name, path) for path, name in own.items() if path.is_file()}
    for settings in {id(step.settings): step.settings for step in pending}.values():
        for path, fault in _unlike_their_downloads(settings, set(own)):
            faults[path] = faults.get(path) or fault
    yield from filter(None, faults.values())


def disk_faults(pending: Sequence[Step], downloads: Sequence[Step]) -> list[str]:
    """Count only what is certain: downloads of a known size, and the fewest features."""
    needed: Counter[Path] = Counter()
    for step in pending:
        written = sum(file.stat().st_size for file in step.folder.glob("*.h5"))
        needed[step.store] += max(0, STAGES[step.name].least_bytes(step) - written)
    for step in {x.id: x for x in downloads if x.name == "download" and not x.is_finished}.values():
        row = step.settings.downloads[step.choices["row"]]
        archive = archive_of(step.settings, row)
        fetched = sum(x.stat().st_size for x in archive.parent.glob(f"{archive.name}*"))
        needed[archive.parent] += max(0, row.size - fetched)
        needed[step.store] += row.size
    return lack_of_room(needed)


def _content_fault(name: str, path: Path) -> str:
    remedy = "Delete it and get it again."
    with path.open("rb") as file:
        start = file.read(END_BYTES).strip()
        file.seek(max(0, path.stat().st_size - END_BYTES))
        end = file.read().strip()
    if start.lower().startswith(WEB_PAGES):
        return f"{path} holds a web page, as a download that was refused does. {remedy}"
    if (path.suffix == ".jar" or start.startswith(ZIP)) and not is_zipfile(path):
        return f"{path} is cut short or damaged. {remedy}"
    if path.suffix == ".json" and start[:1] in (b"[", b"{") and end[-1:] not in (b"]", b"}"):
        return f"{path} is cut short. {remedy}"
    if name in ("weights", "word_vectors") and not start:
        return f"{path} is empty. {remedy}"
    try:
        if name == "conceptnet":
            check_beginning(path)
        if path.suffix == ".safetensors":
            safe_open(path, "numpy")
    except SafetensorError:
        return f"{path} is cut short or damaged. {remedy}"
    except CvlnmError as error:
        return str(error)
    return ""


def _unlike_their_downloads(settings: Settings, read: set[Path]) -> Iterator[tuple[Path, str]]:
    """Yield the user's copies of what `downloads` describes that are not what it says."""
    test_images = settings.data.test_images and settings.data_dir / settings.data.test_images
    for name, row in settings.downloads.items():
        remedy = f"Delete it, and download_{name} will fetch it."
        for member in row.members or [row.file_name]:
            path = settings.data_dir / row.folder / Path(member).name
            if not (path in read or (path.parent in read and path != test_images)):
                continue
            if path.is_dir() and (count := len(os.listdir(path))) < row.photos - MOST_SKIPPED:  # noqa: PTH208
                yield path, f"{path} has {count:,} photos, and needs {row.photos:,}. {remedy}"
            is_whole = path.is_file() and row.sha256 and not row.members
            if is_whole and own_part(name, path).digest != row.sha256:
                other = "If it is meant to differ, give it another name."
                yield path, f"{path} differs from the published file. {remedy} {other}"
