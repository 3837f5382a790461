"""Finds the features that any shard holds of the same photos, whatever their captions were."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from cvlnm.data.containers import in_stored_order
from cvlnm.data.images import may_be_deep
from cvlnm.data.photos import Photo, load_photos
from cvlnm.data.training_photos import name_digest
from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import replacing
from cvlnm.files.digests import fingerprint
from cvlnm.files.records import read_record
from cvlnm.files.text import write_json
from cvlnm.stages.extractor import extractor_folder
from cvlnm.store.ledger import Ledger
from cvlnm.store.provenance import code_digests
from cvlnm.store.sources import file_digests, remembered, user_files, user_folder
from cvlnm.store.step import MADE_WITH, Step
from cvlnm.vision.store import Place, places_in

FORMAT = 2
"""Shards of format 1 were extracted when deep pictures could be read as black."""


class Contents(BaseModel):
    """What a shard holds. It is stored in a file beside the shard."""

    format: int = FORMAT
    extraction: str
    photos: list[str]
    """The digest of each row's."""
    code: dict[str, str] = {}

    @staticmethod
    def of(shard: Path) -> "Contents":
        return read_record(shard.with_suffix(".json"), Contents, "Delete it.", FORMAT)

    def save(self, shard: Path) -> None:
        write_json(shard.with_suffix(".json"), self.model_dump(), indent=None)


def describe(shard: Path, step: Step, digests: Mapping[str, str]) -> None:
    photos = [digests[photo] for photo, _ in places_in(shard)]
    Contents(extraction=_extraction(step), photos=photos, code=code_digests(step.stage)).save(shard)


def photo_digests(step: Step, photos: Sequence[Photo]) -> dict[str, str]:
    """By id. Imported features are found by a photo's id and name, so those stand for it."""
    if "images" not in step.sources:
        return {str(photo.id): name_digest(photo) for photo in photos}
    digests = file_digests(step.sources["images"].path, (photo.file for photo in photos))
    return {str(photo.id): digests[photo.file] for photo in photos if photo.file in digests}


def share_to_extract(step: Step) -> float:
    """Of the photos, as far as that is known before any job has run."""
    images, extractor = step.sources.get("images"), extractor_folder(step)
    if not (images and images.names and extractor and extractor.with_name(MADE_WITH).exists()):
        return 1
    # Its own shards do not count, so that a run that resumes has the same jobs.
    others = (own for shard, own in _shards_for(step) if shard.parent != step.folder)
    known = {digest for contents in others for digest in contents.photos}
    digests = file_digests(images.path, images.names).values() if known else [""]
    return sum(digest not in known for digest in digests) / len(digests)


def borrow(step: Step, digests: Mapping[str, str]) -> dict[str, Place]:
    """By id, the places of those that were extracted before, now in the step's own folder."""
    shards = dict(_shards_for(step))
    latest = {
        x: Place(shard, row) for shard in shards for row, x in enumerate(shards[shard].photos)
    }
    found = {photo: latest[digest] for photo, digest in digests.items() if digest in latest}
    with FileLock(step.folder / "borrowing.lock"):
        own = {x: _linked(x, shards[x], step.folder) for x in {x.shard for x in found.values()}}
    return {photo: Place(own[shard], row) for photo, (shard, row) in found.items()}


def _extraction(step: Step, extractor: Path | None = None) -> str:
    """A name for all that shapes a photo's features, but the photo."""
    folder = extractor or extractor_folder(step)
    return fingerprint(*step.recipe, user_folder("", folder).digest if folder else step.digests)


def _shards_for(step: Step) -> Iterator[tuple[Path, Contents]]:
    """Those of the same extraction, with the latest last. A redo takes none of other steps."""
    files = step.folder.parent.glob(f"{step.key if step.redone_at else '*'}/*.h5")
    extraction, released = _extraction(step), cache(partial(_released_photos, step))
    for shard in sorted(files, key=lambda x: (x.stat().st_mtime, x.parent == step.folder)):
        with suppress(CvlnmError):  # A damaged shard has nothing to give.
            ids = [photo for photo, _ in places_in(shard)]
            if shard.with_suffix(".json").exists():
                if (contents := Contents.of(shard)).extraction == extraction:
                    yield shard, _trusted(contents, step)
            elif digests := released(shard.parent):
                contents = Contents(
                    format=1, extraction=extraction, photos=[digests[x] for x in ids]
                )
                yield shard, _trusted(contents, step)


def _trusted(contents: Contents, step: Step) -> Contents:
    """Blank the digests of the photos whose features may be wrong, so that none is reused."""
    if contents.format > 1 or not (images := step.sources.get("images")) or not images.names:
        return contents

    def find_deep() -> list[str]:
        names = in_stored_order(images.path, images.names)
        deep = [name for name in names if may_be_deep(images.path / name)]
        return list(file_digests(images.path, deep).values())

    deep = set(remembered(["deep", images.digest], find_deep))
    return contents.model_copy(update={"photos": ["" if x in deep else x for x in contents.photos]})


def _linked(shard: Path, contents: Contents, folder: Path) -> Path:
    """A hard link takes no room, and lets either store be pruned without the other."""
    if shard.parent == folder:
        return shard
    origin = "" if shard.name.startswith("from-") else f"from-{shard.parent.name}-"
    with replacing(own := folder / (origin + shard.name)) as partial_link:
        partial_link.unlink(missing_ok=True)
        try:
            partial_link.hardlink_to(shard)
        except OSError:  # Some file systems have no hard links.
            shutil.copy2(shard, partial_link)
    contents.save(own)
    return own


def _released_photos(step: Step, folder: Path) -> dict[str, str]:
    """The first release recorded no digests, but its key shows if the photos are still the same."""
    store = step.folder.parents[1]
    if not (entry := Ledger.of(store).steps.get(f"{step.name}/{folder.name}")):
        return {}
    reads = dict(earlier.split("/") for earlier in entry.reads)
    if any(earlier.name not in reads for earlier in step.upstream.values()):
        return {}
    keys = {name: x.key if name == "demo" else reads[x.name] for name, x in step.upstream.items()}
    if extractor := extractor_folder(step):
        then = store / extractor.name / reads[extractor.name] / extractor.name
        if _extraction(step, then) != _extraction(step):
            return {}
    photos = load_photos(store / step.upstream["photos"].name / keys["photos"] / "photos.json")
    sources = [step.digests]
    if images := step.sources.get("images"):  # Others may have been added or left out since.
        present = file_digests(images.path, (photo.file for photo in photos))
        sources.append({"images": user_files(images.path, sorted(present)).digest})
    is_same = any(step.key_of(step.lineage_with(keys, x)) == folder.name for x in sources)
    return photo_digests(step, photos) if is_same else {}
