"""Finds the features that any shard holds of the same photos, whatever their captions were."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from cvlnm.data.photos import Photo
from cvlnm.data.training_photos import name_digest
from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import replacing
from cvlnm.files.digests import fingerprint
from cvlnm.files.records import read_record
from cvlnm.files.text import write_json
from cvlnm.store.sources import file_digests, user_folder
from cvlnm.store.step import MADE_WITH, Step, extractor_folder
from cvlnm.vision.store import Place, places_in

FORMAT = 2


class Contents(BaseModel):
    """What a shard holds. It is stored in a file beside the shard."""

    format: int = FORMAT
    extraction: str
    photos: list[str]
    """The digest of each row's."""

    @staticmethod
    def of(shard: Path) -> "Contents":
        return read_record(shard.with_suffix(".json"), Contents, "Delete it.", FORMAT)

    def save(self, shard: Path) -> None:
        write_json(shard.with_suffix(".json"), self.model_dump(), indent=None)


def describe(shard: Path, step: Step, digests: Mapping[str, str]) -> None:
    photos = [digests[photo] for photo, _ in places_in(shard)]
    Contents(extraction=extraction_of(step), photos=photos).save(shard)


def photo_digests(step: Step, photos: Sequence[Photo]) -> dict[str, str]:
    """Return each photo's digest by its id. With imported features, its name stands for it."""
    if "images" not in step.sources:
        return {str(photo.id): name_digest(photo) for photo in photos}
    digests = file_digests(step.sources["images"].path, (photo.file for photo in photos))
    return {str(photo.id): digests[photo.file] for photo in photos if photo.file in digests}


def share_to_extract(step: Step) -> float:
    """Return the share of the photos that no store has, as far as is known before any job."""
    images, extractor = step.sources.get("images"), extractor_folder(step)
    if not (images and images.names and extractor and extractor.with_name(MADE_WITH).exists()):
        return 1
    # Its own shards do not count, so that a run that resumes has the same jobs.
    others = (own for shard, own in _shards_for(step) if shard.parent != step.folder)
    known = {digest for contents in others for digest in contents.photos}
    digests = file_digests(images.path, images.names).values() if known else [""]
    return sum(digest not in known for digest in digests) / len(digests)


def borrow(step: Step, digests: Mapping[str, str]) -> dict[str, Place]:
    """Link the shards that have these photos into the step's folder, and return their places."""
    shards = dict(_shards_for(step))
    latest = {
        x: Place(shard, row) for shard in shards for row, x in enumerate(shards[shard].photos)
    }
    found = {photo: latest[digest] for photo, digest in digests.items() if digest in latest}
    with FileLock(step.folder / "borrowing.lock"):
        own = {x: _linked(x, shards[x], step.folder) for x in {x.shard for x in found.values()}}
    return {photo: Place(own[shard], row) for photo, (shard, row) in found.items()}


def extraction_of(step: Step, extractor: Path | None = None) -> str:
    """Return a name for all that shapes a photo's features, but the photo."""
    folder = extractor or extractor_folder(step)
    return fingerprint(*step.recipe, user_folder("", folder).digest if folder else step.digests)


def is_readable(shard: Path) -> bool:
    try:
        places_in(shard)
    except CvlnmError:
        return False
    return True


def _shards_for(step: Step) -> Iterator[tuple[Path, Contents]]:
    """Yield the shards of the same extraction, the latest last. A redo takes only its own."""
    files = step.folder.parent.glob(f"{step.key if step.redone_at else '*'}/*.h5")
    wanted = FORMAT, extraction_of(step)
    for shard in sorted(
        filter(is_readable, files), key=lambda x: (x.stat().st_mtime, x.parent == step.folder)
    ):
        with suppress(CvlnmError):  # Its contents may be missing or damaged.
            contents = Contents.of(shard)
            if (contents.format, contents.extraction) == wanted:
                yield shard, contents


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
