"""The steps of one experiment: what each one reads, and which settings shape it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cvlnm.data.visual_genome import FILES as VISUAL_GENOME_FILES
from cvlnm.pipeline.sources import Source, user_source
from cvlnm.pipeline.step import Step
from cvlnm.settings import Settings

WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
DEMO_FILES = {
    "captions": "captions.json",
    "images": "images",
    "visual_genome": "visual_genome",
    "visual_genome_images": "images",
    "conceptnet": "conceptnet.csv.gz",
}
LABELLED_DATA = ["photos", "corpus", "modules", "features"]
# The folders of results/<experiment>/, with the model and the split that each reports on.
VIEWS = {
    "": ("scst", "test"),
    "val/": ("scst", "val"),
    "xe/": ("xe", "test"),
    "xe/val/": ("xe", "val"),
}


class Plan:
    def __init__(self, settings: Settings, takes: Mapping[str, str]) -> None:
        self.settings, self._takes = settings, takes
        self.steps: dict[str, Step] = {}
        if settings.demo:
            self._add("demo", ["demo"], after=[])
        self._add("photos", [], after=[], sources=self._data("captions"))
        self._add_vision()
        self._add_language()
        self._add_training()
        for view in VIEWS:
            self._add_evaluation(view)

    def _add_vision(self) -> None:
        box_photos = self._data("visual_genome_images", "photos")
        aliases = self._data("aliases") if self.settings.data.aliases else {}
        annotations = self._annotations() | aliases
        self._add("visual_genome", ["visual_genome"], ["photos"], box_photos | annotations)
        self._add(
            "object_branch",
            ["detector", "object_branch"],
            after=["visual_genome"],
            sources=box_photos | self._weights(),
        )
        self._add("detector", ["attribute_branch"], ["visual_genome", "object_branch"], box_photos)
        self._add("features", ["features"], ["photos", "detector"], self._data("images", "photos"))

    def _add_language(self) -> None:
        self._add("corpus", ["corpus"], after=["photos"])
        self._add("tags", ["tags"], after=["photos"], sources=self._tagger())
        self._add("modules", ["modules"], after=["photos", "corpus", "tags"])
        self._add("triplets", ["triplets"], after=["corpus"], sources=self._data("conceptnet"))

    def _add_training(self) -> None:
        memory = ["triplets"] if self.settings.model.cvlnm.memory else []
        self._add("xe", ["model", "xe", "seed"], after=[*LABELLED_DATA, *memory])
        if self.settings.scst.epochs:
            self._add("scst", ["scst", "seed"], after=LABELLED_DATA, model="xe")
        else:
            self.steps["scst"] = self.steps["xe"]

    def _add_evaluation(self, view: str) -> None:
        model, _ = VIEWS[view]
        self._add("captions", ["decoding"], after=["photos", "features"], model=model, view=view)
        self._add("scores", ["scoring"], after=["photos", f"{view}captions"], view=view)
        self._add("diagnostics", [], after=LABELLED_DATA, model=model, view=view)

    def _add(
        self,
        name: str,
        sections: list[str],
        after: list[str],
        sources: Mapping[str, Source] | None = None,
        model: str | None = None,
        view: str | None = None,
    ) -> None:
        """Adds a step that `sections` of the settings shape, and that reads earlier steps."""
        sources = sources or {}
        choices, length = self._choices(sections, sources)
        upstream = {self.steps[earlier].name: self.steps[earlier] for earlier in after}
        if sources and self.settings.demo:
            upstream["demo"] = self.steps["demo"]
        if model:
            upstream["model"] = self.steps[model]
        if view is not None:
            _, choices["split"] = VIEWS[view]
        step = Step(name, self.settings, choices, length, upstream, sources, self._takes)
        self.steps[(view or "") + name] = step

    def _choices(
        self, sections: list[str], sources: Mapping[str, Source]
    ) -> tuple[dict[str, Any], int | None]:
        """The sections' values that differ from the defaults, with the training length apart."""
        values = self.settings.model_dump(mode="json", include=set(sections), exclude_defaults=True)
        length = None
        for section in values.values():
            if isinstance(section, dict):
                length = section.pop("epochs", section.pop("iterations", length))
                if section.get("deliberate") is False:
                    section.pop("deliberator", None)
                for file_setting in section.keys() & sources.keys():  # Its content counts instead.
                    del section[file_setting]
        return {name: value for name, value in values.items() if value != {}}, length

    def _data(self, name: str, kind: str = "file") -> dict[str, Source]:
        relative = getattr(self.settings.data, name)
        if self.settings.demo and relative is None and name in DEMO_FILES:
            return {name: Source(self.steps["demo"].folder / "data" / DEMO_FILES[name])}
        path = None if relative is None else self._in_data_dir(relative)
        return {name: user_source(f"data.{name}", path, kind)}

    def _annotations(self) -> dict[str, Source]:
        folder = self.settings.data.visual_genome
        if folder is None:
            (source,) = self._data("visual_genome", "folder").values()
            return {n: Source(source.path / n, fault=source.fault) for n in VISUAL_GENOME_FILES}
        return {
            name: user_source("data.visual_genome", self._in_data_dir(folder / name))
            for name in VISUAL_GENOME_FILES
        }

    def _weights(self) -> dict[str, Source]:
        weights = self.settings.detector.weights
        if not weights.endswith(WEIGHT_SUFFIXES):
            return {}
        return {"weights": user_source("detector.weights", self._in_data_dir(weights))}

    def _tagger(self) -> dict[str, Source]:
        tags = self.settings.tags
        if tags.tagger == "conllu":
            return self._data("conllu")
        path = self._in_data_dir(tags.model)
        if not tags.model or (tags.tagger == "spacy" and not path.is_dir()):
            return {}
        kind = "folder" if tags.tagger == "spacy" else "file"
        return {"model": user_source("tags.model", path, kind)}

    def _in_data_dir(self, path: Path | str) -> Path:
        return self.settings.data_dir.expanduser() / Path(path).expanduser()
