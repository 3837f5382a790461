"""Finds the files that the settings name, under the names by which jobs ask for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cvlnm.data.visual_genome import FILES as VISUAL_GENOME_FILES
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

    def _source(
        self, name: str, of_user: Callable[[Path | None], Source], file: str = ""
    ) -> Source:
        """The input that `data` names, or else the demo's."""
        given = getattr(self.settings.data, name)
        if given is not None:
            return of_user(self._in_data_dir(given / file))
        if self.demo_folder and name in DEMO_FILES:
            return Source(self.demo_folder / DEMO_FILES[name] / file)
        return of_user(None)

    def file(self, name: str) -> dict[str, Source]:
        return {name: self._source(name, partial(user_file, f"data.{name}"))}

    def photos(self) -> dict[str, Source]:
        named = partial(
            captioned_photos,
            captions=self.file("captions")["captions"],
            may_be_missing=self.settings.features.skip_damaged,
        )
        return {"images": self._source("images", named)}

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
        return {"weights": user_file("detector.weights", self._in_data_dir(weights))}

    def tagger(self) -> dict[str, Source]:
        tags = self.settings.tags
        path = self._in_data_dir(tags.model)
        if tags.tagger == "conllu":
            return self.file("conllu")
        if tags.model and tags.tagger == "stanza":
            return {"model": user_file("tags.model", path)}
        return {"model": user_folder("tags.model", path)} if tags.model and path.is_dir() else {}

    def _in_data_dir(self, path: Path | str) -> Path:
        return self.settings.data_dir / Path(path).expanduser()
