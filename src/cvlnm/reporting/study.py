"""A human study: which caption pairs are judged, in which order, and whose each caption is."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, takewhile
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import DRAFT, FINAL, read_passes
from cvlnm.evaluation.experiments import (
    Experiment,
    check_same_data,
    check_same_images,
    is_caption_file,
)
from cvlnm.evaluation.other_systems import captions_by_id, photo_files, read_system, select
from cvlnm.files.digests import fingerprint

FORMAT = 1

Paper = Literal["cvlnm", "cma-dm"]

QUESTIONS = {
    "relevance": "Which caption matches the photo better?",
    "language": "Which caption is more fluent and descriptive?",
    "coherence": "Which caption is more fluent and consistent in meaning?",
}


@dataclass(frozen=True)
class Protocol:
    criteria: tuple[str, ...]
    images: int
    by_majority: bool
    """If true, each image gets one verdict from its raters. Otherwise every vote counts alone."""


PROTOCOLS: dict[Paper, Protocol] = {
    "cvlnm": Protocol(("relevance", "language"), images=50, by_majority=False),
    "cma-dm": Protocol(("relevance", "coherence"), images=300, by_majority=True),
}


class Pair(BaseModel):
    image: str
    """The photo is given by its file's name, or else by its id."""
    systems: tuple[str, str]
    """The systems and their captions are in the order that raters see."""
    captions: tuple[str, str]

    @property
    def is_identical(self) -> bool:
        first, second = (caption.split() for caption in self.captions)
        return first == second


class Study(BaseModel):
    """A study's key says whose each caption is. Raters never see it."""

    format: int
    paper: Paper
    systems: list[str]
    pairs: list[Pair]

    @property
    def id(self) -> str:
        return fingerprint(self.model_dump())

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.paper]

    @property
    def shown(self) -> list[Pair]:
        """Return the pairs that raters see. Identical captions tie without anyone being asked."""
        return [pair for pair in self.pairs if not pair.is_identical]


type _Captions = Mapping[str, str]


def design_study(folders: Sequence[Path], paper: Paper, count: int | None, seed: int) -> Study:
    """Pairs every two experiments or files on the same images, or one with its own drafts."""
    systems = _read_systems(folders)
    generator = random.Random(seed)
    available = sorted(next(iter(systems.values())))
    if count is not None and count > len(available):
        raise CvlnmError(f"{folders[0]} has only {len(available)} images. Lower --count.")
    images = generator.sample(available, count or min(PROTOCOLS[paper].images, len(available)))
    pairs = [
        pair
        for rivals in combinations(systems, 2)
        for pair in _balanced_pairs(rivals, systems, images, generator)
    ]
    generator.shuffle(pairs)
    study = Study(format=FORMAT, paper=paper, systems=list(systems), pairs=pairs)
    if not study.shown:
        raise CvlnmError(
            f"{' and '.join(systems)} have the same captions for all {len(images)} images drawn. "
            "Choose other experiments, or raise --count."
        )
    return study


def _balanced_pairs(
    rivals: tuple[str, str],
    systems: Mapping[str, _Captions],
    images: Sequence[str],
    generator: random.Random,
) -> list[Pair]:
    """Each system comes first in half of the pairs shown, which cancels a liking for one side."""
    first, second = generator.sample(rivals, 2)
    pairs = []
    for image in generator.sample(images, len(images)):
        captions = systems[first][image], systems[second][image]
        pairs.append(Pair(image=image, systems=(first, second), captions=captions))
        if not pairs[-1].is_identical:
            first, second = second, first
    return pairs


def _read_systems(paths: Sequence[Path]) -> dict[str, _Captions]:
    """Return each system's captions, under the photos' file names where those are known."""
    runs = [Experiment.read(path) for path in paths if not is_caption_file(path)]
    if len(paths) == 1:
        if DRAFT not in (passes := _read_passes(paths[0]) if runs else {}):
            raise CvlnmError(f"{paths[0]} has no drafts to pair with. Give a second experiment.")
        return {f"{paths[0]} (drafts)": passes[DRAFT], str(paths[0]): passes[FINAL]}
    for one, _ in (pair for pair in combinations(paths, 2) if pair[0].samefile(pair[1])):
        raise CvlnmError(f"{one} is given twice. Give it once.")
    captions = {run.folder: _read_passes(run.folder)[FINAL] for run in runs}
    for a, b in combinations(runs, 2):
        check_same_data(a, b)
        check_same_images(a.folder, captions[a.folder], b.folder, captions[b.folder])
    first = runs[0].folder if runs else paths[0]
    photos = photo_files(first / "captions.json") if runs else _photos_named_in(first)
    for file in filter(is_caption_file, paths):
        found = select(captions_by_id(file, photos), file, photos, first)
        captions[file] = {photos[image]: caption for image, caption in found.items()}
    return {str(path): _in_one_style(captions[path]) for path in paths}


def _read_passes(folder: Path) -> dict[str, _Captions]:
    passes = read_passes(path := folder / "captions.json")
    files = photo_files(path).values()
    return {name: dict(zip(files, own.values(), strict=True)) for name, own in passes.items()}


def _photos_named_in(file: Path) -> dict[str, str]:
    """Return each photo's path without the folder that all share, since --images gives that."""
    paths = {name: PurePosixPath(name) for name in read_system(file)}
    levels = zip(*(path.parts[:-1] for path in paths.values()), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    return {name: str(PurePosixPath(*path.parts[shared:])) for name, path in paths.items()}


def _in_one_style(captions: _Captions) -> _Captions:
    """Remove capitals and the full stop, which would tell the raters whose caption it is."""
    return {x: " ".join(text.lower().split()).rstrip(" .。।") for x, text in captions.items()}
