"""Makes one photo of the files that have the same bytes."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from cvlnm.data.captions.entries import Entry
from cvlnm.data.photos import SPLITS

logger = logging.getLogger(__name__)


def join_copies(photos: Sequence[Entry]) -> list[Entry]:
    """Return each photo once, under its first name, with the captions of its copies.

    A photo with copies in several splits stays in the one that is scored last, and the copies in
    the others are left out with their captions.
    """
    by_content: dict[str, list[Entry]] = defaultdict(list)
    for photo in photos:
        by_content[photo.digest or photo.file].append(photo)
    joined: dict[str, Entry] = {}
    repeats, leaks = [], defaultdict(list)
    for copies in by_content.values():
        last = max(copies, key=lambda photo: SPLITS.index(photo.split))
        joined[last.file] = last
        for copy in (photo for photo in copies if photo is not last):
            if copy.split == last.split:
                joined[last.file] = _with_captions_of(copy, joined[last.file])
                repeats.append(f"{copy.file}, a copy of {last.file}")
            else:
                leaks[copy.split].append(f"{copy.file}, a copy of {last.file} in {last.split}")
    if repeats:
        message = "%d files repeat another's bytes, and count as that photo. The first is %s."
        logger.info(message, len(repeats), repeats[0])
    for split, files in leaks.items():
        message = "%d photos are left out of %s, since another split has them. The first is %s."
        logger.warning(message, len(files), split, files[0])
    return [joined[photo.file] for photo in photos if photo.file in joined]


def _with_captions_of(copy: Entry, photo: Entry) -> Entry:
    """A caption that was copied with the file is not a second reference."""
    known = set(photo.references)
    new = [n for n, text in enumerate(copy.references) if text not in known]
    return photo._replace(
        references=photo.references + [copy.references[n] for n in new],
        tokens=photo.tokens + [copy.tokens[n] for n in new],
    )
