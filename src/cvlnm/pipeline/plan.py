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
        self._demo = self._step("demo", ["demo"]) if settings.demo else None
        photos = self._step("photos", sources=self._data("captions"))
        self.steps = {"photos": photos, **self._vision(photos), **self._language(photos)}
        self.steps |= self._training()
        for view, (model, split) in VIEWS.items():
            self.steps |= self._evaluation(view, self.steps[model], split)

    def _vision(self, photos: Step) -> dict[str, Step]:
        box_photos = self._data("visual_genome_images", "photos")
        aliases = self._data("aliases") if self.settings.data.aliases else {}
        visual_genome = self._step(
            "visual_genome",
            ["visual_genome"],
            sources=self._annotations() | box_photos | aliases,
            photos=photos,
        )
        object_branch = self._step(
            "object_branch",
            ["detector", "object_branch"],
            sources=box_photos | self._weights(),
            visual_genome=visual_genome,
        )
        detector = self._step(
            "detector",
            ["attribute_branch"],
            sources=box_photos,
            visual_genome=visual_genome,
            object_branch=object_branch,
        )
        features = self._step(
            "features",
            ["features"],
            sources=self._data("images", "photos"),
            photos=photos,
            detector=detector,
        )
        return {step.name: step for step in (visual_genome, object_branch, detector, features)}

    def _language(self, photos: Step) -> dict[str, Step]:
        corpus = self._step("corpus", ["corpus"], photos=photos)
        tags = self._step("tags", ["tags"], sources=self._tagger(), photos=photos)
        modules = self._step("modules", ["modules"], photos=photos, corpus=corpus, tags=tags)
        triplets = self._step(
            "triplets", ["triplets"], sources=self._data("conceptnet"), corpus=corpus
        )
        return {step.name: step for step in (corpus, tags, modules, triplets)}

    def _training(self) -> dict[str, Step]:
        data = {name: self.steps[name] for name in ("photos", "corpus", "modules", "features")}
        memory = {"triplets": self.steps["triplets"]} if self.settings.model.cvlnm.memory else {}
        xe = self._step("xe", ["model", "xe", "seed"], sources={}, **data, **memory)
        scst = self._step("scst", ["scst", "seed"], sources={}, model=xe, **data)
        return {"xe": xe, "scst": scst if self.settings.scst.epochs else xe}

    def _evaluation(self, view: str, model: Step, split: str) -> dict[str, Step]:
        photos, features = self.steps["photos"], self.steps["features"]
        captions = self._step(
            "captions", ["decoding"], split=split, model=model, photos=photos, features=features
        )
        scores = self._step("scores", ["scoring"], split=split, captions=captions, photos=photos)
        diagnostics = self._step(
            "diagnostics",
            split=split,
            model=model,
            photos=photos,
            features=features,
            corpus=self.steps["corpus"],
            modules=self.steps["modules"],
        )
        return {view + step.name: step for step in (captions, scores, diagnostics)}

    def _step(
        self,
        name: str,
        sections: list[str] | None = None,
        *,
        sources: Mapping[str, Source] | None = None,
        split: str | None = None,
        **upstream: Step,
    ) -> Step:
        sources = sources or {}
        choices, length = self._choices(sections or [], sources)
        if split:
            choices["split"] = split
        if sources and self._demo:
            upstream["demo"] = self._demo
        return Step(name, self.settings, choices, length, upstream, sources, self._takes)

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
        if self._demo and relative is None and name in DEMO_FILES:
            return {name: Source(self._demo.folder / "data" / DEMO_FILES[name])}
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
