"""Finds the files that the settings name: the user's, or their download, or else the demo's."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

from cvlnm.data.containers import ARCHIVES, is_container
from cvlnm.data.photos import Split
from cvlnm.files import limits
from cvlnm.plan.downloads import Downloads
from cvlnm.plan.named_photos import NamedPhotos, find_blank_photos, find_named_photos, user_data_set
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources
from cvlnm.settings.data import MOST_SKIPPED, are_own_captions
from cvlnm.store.sources import Source, absent, user_file, user_files, user_folder

DEMO_FILES = {
    "captions": "captions.json",
    "images": "images",
    "visual_genome": "visual_genome",
    "visual_genome_images": "images",
    "conceptnet": "conceptnet.csv.gz",
}
SPLIT_LISTS: dict[Split, str] = {"train": "train_list", "val": "val_list", "test": "test_list"}
SIZE_LIMITS = {
    **dict.fromkeys((*SPLIT_LISTS.values(), "aliases"), limits.TEXT_BYTES),
    **dict.fromkeys(("annotations", "boxes", "conllu", "visual_genome"), limits.ANNOTATION_BYTES),
}
"""The largest file for each key of `data`. A larger one is refused before it is digested."""


class Inputs:
    def __init__(self, plan: Plan) -> None:
        self._settings, self._data = plan.settings, plan.settings.data
        self._demo = plan["demo"].folder / "data" if plan.settings.demo else None
        self._test_images = self._data.test_images and self.in_data_dir(self._data.test_images)
        self.downloads = Downloads(plan.settings)

    def in_data_dir(self, path: Path | str) -> Path:
        return self._settings.data_dir / Path(path).expanduser()

    def named_file(self, setting: str, given: Path | str) -> Source:
        """Return the user's file at a setting's path, or else the download that provides it."""
        path = self.in_data_dir(given)
        return self.downloads.file(path) or _within_limit(setting, path)

    def named_folder(self, setting: str, given: Path | str) -> Source:
        """Return the user's folder, or one with all that the downloads provide in it."""
        path = self.in_data_dir(given)
        return self.downloads.folder(setting, path, lambda _: True) or user_folder(setting, path)

    def pretrained(self, source: str, setting: str, name: str) -> Sources:
        """Return the folder that a model's name stands for. A name on the Hub is no source."""
        is_folder = name.startswith((".", "/", "~")) or self.in_data_dir(name).is_dir()
        return {source: user_folder(setting, self.in_data_dir(name))} if is_folder else {}

    def source(
        self, name: str, file: str = "", of_user: Callable[..., Source] | None = None
    ) -> Source:
        """Return what a key of `data` names, or a file in it."""
        of_user = of_user or (self._captions if name == "captions" else _within_limit)
        if (given := getattr(self._data, name)) is not None:
            path = self.in_data_dir(given / file)
            return (
                self.downloads.file(path)
                or self.downloads.folder(f"data.{name}", path, self._is_photo_subfolder)
                or of_user(f"data.{name}", path)
            )
        if self._demo and (drawn := (DEMO_FILES | {"conllu": "tags.conllu"}).get(name)):
            return Source(self._demo / drawn / file)
        return of_user(f"data.{name}", None)

    def file(self, name: str) -> Sources:
        return {name: self.source(name)}

    def coco_file(self, file: str) -> Source:
        if self._data.annotations is None:
            return _needs_coco("data.annotations")
        return self.named_file("data.annotations", self._data.annotations / file)

    @cached_property
    def lists(self) -> tuple[tuple[Split, Source], ...]:
        given = ((split, name) for split, name in SPLIT_LISTS.items() if getattr(self._data, name))
        return tuple((split, self.source(name)) for split, name in given)

    @cached_property
    def named_photos(self) -> NamedPhotos | None:
        """Return None where the captions or the photos are not there before the first job."""
        settings, folder = self._settings, self._photo_folder
        if settings.corpus.split == "official" or not folder:
            return None
        captions = self.source("captions")
        is_there = folder.is_dir() or (folder.is_file() and is_container(folder, ARCHIVES))
        if fault := "".join(s.fault for s in (captions, *dict(self.lists).values()) if s.fault):
            return NamedPhotos(Source(folder, fault=fault)) if is_there else None
        fetched = self.downloads.folder("data.images", folder, self._is_photo_subfolder)
        if captions.made_by or fetched or not is_there:
            return None
        most = math.inf if are_own_captions(self._data.captions) else MOST_SKIPPED
        reading = settings.columns, settings.splits, most if settings.features.skip_damaged else 0
        return find_named_photos(folder, captions, self.lists, *reading)

    @property
    def has_photos(self) -> bool:
        """Tell whether the run has the photos. With imported features it may do without them."""
        if self._data.images or self._demo:
            return True
        return bool(self._photo_folder and not self.photos()["images"].fault)

    def photos(self) -> Sources:
        """Return the photos that the captions name or, without a list of them, the whole folder."""
        named = self.named_photos
        if not named and self._holds_its_photos and is_container(self._data.captions or ""):
            shard = self.source("captions")  # It is yet to be downloaded, or is missing.
            return {"images": replace(shard, path=shard.path.parent)}
        return {"images": named.photos if named else self._folder("images", self._test_images)}

    @cached_property
    def blank_photos(self) -> Source:
        settings, photos = self._settings, self.photos()["images"]
        if photos.fault:
            return photos
        if not self.named_photos or settings.data.features:
            fault = (
                "Captioning blank rows needs data.captions and data.images, and no data.features."
            )
            return Source(photos.path, fault=fault)
        reading = settings.columns, settings.features.skip_damaged
        return find_blank_photos(photos.path, self.source("captions"), *reading)

    def server_photos(self) -> Sources:
        name = "test_images"
        return {"images": self._folder(name) if self._test_images else _needs_coco(f"data.{name}")}

    def box_photos(self) -> Sources:
        data = self._data
        name = "images" if data.images and not data.visual_genome_images else "visual_genome_images"
        has_boxes = data.boxes or data.visual_genome or self._demo
        return {"visual_genome_images": self._folder(name)} if has_boxes else {}

    def start(self, *files: str) -> Sources:
        """Return the folder of the model to fine-tune, of which these files count."""
        if not (folder := self._settings.start_from):
            return {}
        if lacking := [folder / file for file in files if not (folder / file).is_file()]:
            return {"start": absent("start_from", lacking[0], "file")}
        return {"start": user_files(folder, files)}

    @cached_property
    def _holds_its_photos(self) -> bool:
        captions, images = self._data.captions, self._data.images
        if not captions or images not in (None, captions):
            return False
        return is_container(captions) or self.in_data_dir(captions).is_dir()

    @cached_property
    def _photo_folder(self) -> Path | None:
        given = self._data.captions if self._holds_its_photos else self._data.images
        path = given and self.in_data_dir(given)
        return path.parent if path and self._holds_its_photos and not path.is_dir() else path

    def _captions(self, setting: str, path: Path | None) -> Source:
        if path and path.is_dir():
            return user_data_set(path, self._settings.columns)
        return user_file(setting, path, None if path and is_container(path) else limits.TEXT_BYTES)

    def _folder(self, name: str, without: Path | None = None) -> Source:
        return self.source(name, of_user=partial(user_folder, photos_only=True, without=without))

    def _is_photo_subfolder(self, part: Path) -> bool:
        return not part.suffix and part != self._test_images


inputs_of = cache(Inputs)


def _within_limit(setting: str, path: Path | None) -> Source:
    return user_file(setting, path, SIZE_LIMITS.get(setting.removeprefix("data.")))


def _needs_coco(setting: str) -> Source:
    remedy = "Add --configfile config/coco.yaml, or give it in your config file."
    return Source(Path(), fault=f"{setting} is not set, and this needs COCO's files. {remedy}")
