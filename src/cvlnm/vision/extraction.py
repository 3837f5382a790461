"""Deals photos out to the jobs that extract features, and reads them in a good order."""

import math
from collections.abc import Iterator, Sequence
from itertools import batched, chain
from pathlib import Path

from PIL import Image

from cvlnm.data.containers import in_stored_order, locate
from cvlnm.data.images import read_or_skip, stated_size
from cvlnm.data.photos import Photo
from cvlnm.runtime.feeding import read_ahead

RUN = 2_000
"""The most neighbours in a container that go to one job, so that new photos are shared out."""


def share_of(photos: list[Photo], folder: Path, shard: int, shards: int) -> list[Photo]:
    """Photos in containers are dealt out in runs, or every job would decode every row group."""
    if not _are_packed(photos, folder):
        return photos[shard::shards]
    by_file = {photo.file: photo for photo in photos}
    count = shards * math.ceil(len(photos) / (shards * RUN))
    runs = list(batched(by_file, math.ceil(len(photos) / count)))[shard::shards]
    return [by_file[file] for file in in_stored_order(folder, chain.from_iterable(runs))]


def read_photos(
    photos: Sequence[Photo], folder: Path, skip_damaged: bool, workers: int
) -> Iterator[tuple[str, Image.Image]]:
    """Yield each id and picture. Loose files of one shape come together, to be batched."""

    def read(photo: Photo) -> Image.Image | None:
        return read_or_skip(folder / photo.file, skip_damaged, "features.skip_damaged")

    def aspect(photo: Photo) -> float:
        width, height = stated_size(folder / photo.file)
        return width / max(height, 1)

    if _are_packed(photos, folder):
        workers = 1  # More would read out of order, and a step back decodes a container anew.
    else:
        photos = sorted(photos, key=aspect)
    for photo, image in zip(photos, read_ahead(read, photos, workers), strict=True):
        if image:
            yield str(photo.id), image


def _are_packed(photos: Sequence[Photo], folder: Path) -> bool:
    return any(locate(f"{folder}/{photo.file}") for photo in photos)
