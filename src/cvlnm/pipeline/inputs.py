"""Finds the files that the settings name, under the names by which jobs ask for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from cvlnm.data.coco import OFFICIAL_SPLIT, SERVER_SETS
from cvlnm.data.visual_genome import FILES as VISUAL_GENOME_FILES
from cvlnm.pipeline.downloads import Downloads
from cvlnm.pipeline.sources import Source, captioned_photos, user_file, user_folder
from cvlnm.settings import Settings

WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
DEMO_FILES = {
    "captions": "captions.json",
    "images": "images",
    "visual_genome": "visual_genome",
    "visual_genome_images": "images",
    "conceptnet": "conceptnet.csv.gz",
}


@dataclass
class Inputs:
    settings: Settings
    demo_folder: Path | None

    @cached_property
    def _downloads(self) -> Downloads:
        return Downloads(self.settings)

    def named_file(self, setting: str, given: Path | str) -> Source:
        """The user's file at a setting's path, or else the download that provides it."""
        path = self._in_data_dir(given)
        return self._downloads.file(path) or user_file(setting, path)

    def named_folder(self, setting: str, given: Path | str) -> Source:
        """The user's folder, or one with all that the downloads provide in it."""
        path = self._in_data_dir(given)
        return self._downloads.folder(setting, path, lambda _: True) or user_folder(setting, path)

    def _source(
        self, name: str, of_user: Callable[[Path | None], Source], file: str = ""
    ) -> Source:
        """The input that `data` names, or its download, or else the demo's."""
        given = getattr(self.settings.data, name)
        if given is not None:
            path = self._in_data_dir(given / file)
            return (
                self._downloads.file(path)
                or self._downloads.folder(f"data.{name}", path, self._is_photo_subfolder)
                or of_user(path)
            )
        if self.demo_folder and name in DEMO_FILES:
            return Source(self.demo_folder / DEMO_FILES[name] / file)
        return of_user(None)

    def file(self, name: str) -> dict[str, Source]:
        return {name: self._source(name, partial(user_file, f"data.{name}"))}

    def captions(self) -> dict[str, Source]:
        if self.settings.corpus.split == "karpathy":
            return self.file("captions")
        return {file: self.coco_file(file) for file, _ in OFFICIAL_SPLIT.values()}

    def coco_file(self, file: str) -> Source:
        if self.settings.data.annotations is None:
            return needs_coco("data.annotations")
        return self.named_file("data.annotations", self.settings.data.annotations / file)

    def photos(self) -> dict[str, Source]:
        captions = self.captions().get("captions")
        if captions is None or captions.made_by:
            # No list of photos can be read before the first job, so the whole folder counts.
            of_user = partial(
                user_folder, "data.images", photos_only=True, without=self._test_images
            )
        else:
            skip = self.settings.features.skip_damaged
            of_user = partial(captioned_photos, captions=captions, may_be_missing=skip)
        return {"images": self._source("images", of_user)}

    def server_list(self, part: str) -> dict[str, Source]:
        return {"photo_list": self.coco_file(SERVER_SETS[part])}

    def server_photos(self) -> dict[str, Source]:
        if self._test_images is None:
            return {"images": needs_coco("data.test_images")}
        of_user = partial(user_folder, "data.test_images", photos_only=True)
        return {"images": self._source("test_images", of_user)}

    def box_photos(self) -> dict[str, Source]:
        name = "visual_genome_images"
        return {name: self._source(name, partial(user_folder, f"data.{name}", photos_only=True))}

    def annotations(self) -> dict[str, Source]:
        of_user = partial(user_file, "data.visual_genome")
        return {file: self._source("visual_genome", of_user, file) for file in VISUAL_GENOME_FILES}

    def weights(self) -> dict[str, Source]:
        weights = self.settings.detector.weights
        if not weights.endswith(WEIGHT_SUFFIXES):
            return {}
        return {"weights": self.named_file("detector.weights", weights)}

    def tagger(self) -> dict[str, Source]:
        tags = self.settings.tags
        path = self._in_data_dir(tags.model)
        if tags.tagger == "conllu":
            return self.file("conllu")
        if tags.tagger == "stanza" and not tags.model:
            step = self._downloads.stanza
            return {"model": Source(step.folder / "data", step.key, made_by=(step,))}
        if tags.tagger == "stanza" and not path.is_dir():
            return {"model": self.named_file("tags.model", tags.model)}
        return {"model": user_folder("tags.model", path)} if tags.model and path.is_dir() else {}

    def metric_files(self) -> dict[str, Source]:
        """A missing one is no fault: its metric is skipped, and scored once the file is there."""
        data = self.settings.data
        files = {name: getattr(data, name) for name in ("word_vectors", "stop_words", "synonyms")}
        files |= {f"instances {number}": path for number, path in enumerate(data.instances)}
        sources = {name: self.named_file(name, path) for name, path in files.items() if path}
        if data.corenlp:
            sources["corenlp"] = self.named_folder("data.corenlp", data.corenlp)
        return {name: replace(source, fault="") for name, source in sources.items()}

    def _in_data_dir(self, path: Path | str) -> Path:
        return self.settings.data_dir / Path(path).expanduser()

    def _is_photo_subfolder(self, part: Path) -> bool:
        return not part.suffix and part != self._test_images

    @property
    def _test_images(self) -> Path | None:
        given = self.settings.data.test_images
        return given and self._in_data_dir(given)


def needs_coco(setting: str) -> Source:
    remedy = "Add --configfile config/coco.yaml, or give it in your config file."
    return Source(Path(), fault=f"{setting} is not set, and this needs COCO's files. {remedy}")
