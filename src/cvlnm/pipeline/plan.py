"""The steps of one experiment: what each one reads, and which settings shape it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from cvlnm.data.coco import SERVER_SETS
from cvlnm.errors import CvlnmError
from cvlnm.pipeline.inputs import START_FILES, Inputs
from cvlnm.pipeline.sources import Source
from cvlnm.pipeline.step import Step
from cvlnm.settings import Settings

LABELLED_DATA = ["photos", "corpus", "modules", "features"]
# The folders of results/<experiment>/, with the model and the split that each reports on.
VIEWS = {
    "": ("scst", "test"),
    "val/": ("scst", "val"),
    "xe/": ("xe", "test"),
    "xe/val/": ("xe", "val"),
}


class Plan:
    def __init__(
        self, settings: Settings, takes: Mapping[str, str], members: Mapping[str, "Plan"]
    ) -> None:
        self.settings, self._takes = settings, takes
        self.steps: dict[str, Step] = {}
        if settings.demo:
            self._add("demo", ["demo"], after=[])
        demo_folder = self.steps["demo"].folder / "data" if settings.demo else None
        self._inputs = Inputs(settings, demo_folder)
        self._add("photos", ["columns", "splits"], after=[], sources=self._inputs.captions())
        self._add_detector()
        self._add_extractor()
        self._add_features("photos", self._inputs.photos)
        self._add_language()
        if members:
            self._add_ensemble(members)
        else:
            self._add_training()
        for view in VIEWS:
            self._add_evaluation(view)
        self._add_test_server()

    def _add_detector(self) -> None:
        box_photos = self._inputs.box_photos()
        aliases = self._inputs.file("aliases") if self.settings.data.aliases else {}
        annotations = self._inputs.annotations() | aliases
        self._add("visual_genome", ["visual_genome"], ["photos"], box_photos | annotations)
        self._add(
            "object_branch",
            ["detector", "object_branch"],
            after=["visual_genome"],
            sources=box_photos | self._inputs.weights(),
        )
        self._add("detector", ["attribute_branch"], ["visual_genome", "object_branch"], box_photos)

    def _add_extractor(self) -> None:
        if self.settings.feature_kind == "imported":
            return
        if self.settings.start_from:
            self._add("extractor", [], after=[], sources=self._inputs.start_extractor())
        elif self.settings.feature_kind == "grid":
            self._add("extractor", ["grid"], after=[], sources=self._inputs.backbone())
        else:
            self.steps["extractor"] = self.steps["detector"]

    def _add_features(
        self, listing: str, photos: Callable[[], Mapping[str, Source]], prefix: str = ""
    ) -> None:
        add = partial(self._add, "features", ["features"], prefix=prefix)
        if self.settings.feature_kind == "imported":
            add([listing], self._inputs.feature_files())
        else:
            add([listing, "extractor"], photos())

    def _add_language(self) -> None:
        self._add("corpus", ["corpus"], ["photos"], self._inputs.start("vocabulary.json"))
        self._add("tags", ["tags"], after=["photos"], sources=self._inputs.tagger())
        self._add("modules", ["modules"], after=["photos", "corpus", "tags"])
        self._add(
            "triplets", ["triplets"], after=["corpus"], sources=self._inputs.file("conceptnet")
        )

    def _add_training(self) -> None:
        memory = (
            ["triplets"] if self.settings.model.has_memory and not self.settings.start_from else []
        )
        sources = self._inputs.own_code() | self._inputs.start(*START_FILES)
        common = ["seed", "training_captions"]
        self._add("xe", ["model", "xe", *common], [*LABELLED_DATA, *memory], sources)
        if self.settings.scst.epochs:
            self._add("scst", ["scst", *common], after=LABELLED_DATA, model="xe")
        else:
            self.steps["scst"] = self.steps["xe"]

    def _add_ensemble(self, members: Mapping[str, "Plan"]) -> None:
        for name, member in members.items():
            if member._decodes_with != self._decodes_with:
                raise CvlnmError(
                    f"{name} cannot join this ensemble. Members must share their corpus, their "
                    "features and model.deliberate."
                )
        for stage in ("xe", "scst"):
            models = {f"member-{n}": plan.steps[stage] for n, plan in enumerate(members.values())}
            self.steps[stage] = Step("ensemble", self.settings, {}, None, models, {}, self._takes)

    @property
    def _decodes_with(self) -> tuple[str, str, bool]:
        return self.steps["corpus"].key, self.steps["features"].key, self.settings.model.deliberate

    def _add_evaluation(self, view: str) -> None:
        model, split = VIEWS[view]
        if self.settings.corpus.split == "official":  # Only the server has its test captions.
            split = "val"
        add = partial(self._add, prefix=view, split=split)
        add("captions", ["decoding"], after=["photos", "features"], model=model)
        tagger = self._inputs.tagger() if self.settings.model.has_controller else {}
        sources = self._inputs.metric_files() | tagger
        add("scores", ["scoring", "modules"], ["photos", "tags", f"{view}captions"], sources)
        add("diagnostics", [], after=LABELLED_DATA, model=model)
        photos = self._inputs.photos() if self.settings.data.images or self.settings.demo else {}
        after = ["photos", "features", f"{view}captions", f"{view}scores"]
        add("gallery", [], after, photos, model=model)

    def _add_test_server(self) -> None:
        """The corpus has the features of val2014 already. Those of test2014 are stored apart."""
        for part in SERVER_SETS:
            self._add("photo_list", [], [], self._inputs.server_list(part), prefix=f"{part}/")
        self._add_features("test2014/photo_list", self._inputs.server_photos, prefix="test2014/")
        for part, features in (("val2014", "features"), ("test2014", "test2014/features")):
            after = [f"{part}/photo_list", features]
            self._add(
                "captions", ["decoding"], after, model="scst", prefix=f"{part}/", split="test"
            )

    def _add(
        self,
        name: str,
        sections: list[str],
        after: list[str],
        sources: Mapping[str, Source] | None = None,
        model: str | None = None,
        prefix: str = "",
        split: str | None = None,
    ) -> None:
        """Adds a step that `sections` of the settings shape, and that reads earlier steps."""
        sources = sources or {}
        choices, length = self._choices(sections, sources)
        upstream = {self.steps[earlier].name: self.steps[earlier] for earlier in after}
        if "photo_list" in upstream:  # Jobs read it as they read the corpus's photos.
            upstream["photos"] = upstream.pop("photo_list")
        if sources and self.settings.demo:
            upstream["demo"] = self.steps["demo"]
        if model:
            upstream["model"] = self.steps[model]
        if split:
            choices["split"] = split
        step = Step(name, self.settings, choices, length, upstream, sources, self._takes)
        self.steps[prefix + name] = step

    def _choices(
        self, sections: list[str], sources: Mapping[str, Source]
    ) -> tuple[dict[str, Any], int | None]:
        """The sections' values that differ from the defaults, with the training length apart."""
        values = self.settings.model_dump(
            mode="json",
            include=set(sections),
            exclude={"model": self.settings.model.unused_sections},
            exclude_defaults=True,
        )
        length, kind = None, self.settings.feature_kind
        for section in values.values():
            if isinstance(section, dict):
                length = section.pop("epochs", section.pop("iterations", length))
                section.pop("shards", None)
                if sections == ["features"]:  # Indexing checks it, so finished shards are kept.
                    section.pop("skip_damaged", None)
                    for idle in () if kind == "detector" else self.settings.features.regions:
                        section.pop(idle, None)
                for file_setting in section.keys() & sources.keys():  # Its content counts instead.
                    del section[file_setting]
        return {name: value for name, value in values.items() if value != {}}, length
