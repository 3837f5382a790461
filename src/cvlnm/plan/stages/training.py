"""The stages that train the captioner, or bring one that is trained."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cvlnm.data.names import names_in
from cvlnm.data.training_photos import TRAINING_PHOTOS
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.metric_inputs import rewarded_metrics
from cvlnm.plan.flops import captioner_flops, count_photos
from cvlnm.plan.inputs import inputs_of
from cvlnm.plan.metric_sources import sources_of
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources, Stage
from cvlnm.runtime.import_paths import file_of, own_files
from cvlnm.settings import Settings
from cvlnm.settings.messages import suggest
from cvlnm.settings.stored import EXTRACTOR, MODEL_FILES
from cvlnm.settings.training import TrainingSettings
from cvlnm.store.code import PACKAGE
from cvlnm.store.sources import Source, user_file, user_files
from cvlnm.store.step import Step

MEMORY = "caption_memory"
OF_THE_SECOND_PASS = ("drafts", "deliberator_epochs")
NOT_THE_CAPTIONER = (
    *("extractor/", EXTRACTOR, "decoding.json"),
    *("provenance.json", TRAINING_PHOTOS, "README.md"),
)


class Training(Stage):
    section: str
    """The section of the settings that has its optimiser and schedule."""
    runs_network = True

    def training(self, step: Step) -> TrainingSettings:
        return getattr(step.settings, self.section)

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices = super().choices(settings, view)
        if not settings.model.deliberate:
            own = choices.get(self.section, {}).items()
            choices[self.section] = {k: x for k, x in own if k not in OF_THE_SECOND_PASS}
        return choices

    def can_grow(self, settings: Settings) -> bool:
        """A cosine spans the whole run, so its every rate depends on the length."""
        return getattr(settings, self.section).schedule != "cosine"

    def check(self, step: Step) -> None:
        passes = ["drafter", *["deliberator"] * step.settings.model.deliberate]
        for name in self.training(step).part_rates:  # Only the job knows the rest.
            if (outer := name.partition(".")[0]) not in passes:
                raise CvlnmError(
                    f"{self.section}.part_rates: the model has no part {outer}. "
                    f"A name begins with {' or '.join(passes)}."
                )
        files = [file.stem for file in (PACKAGE / "training/losses").glob("[!_]*.py")]
        for name in self.training(step).loss_weights.keys() - files:
            raise CvlnmError(
                f"{self.section}.loss_weights: there is no {name}. {suggest(name, files)}"
            )

    def flops(self, step: Step) -> float:
        photos = count_photos(step.upstream["features"])
        return captioner_flops(step.settings.model, self.training(step), photos)


class Xe(Training):
    """The captioner after cross-entropy training or, in the view `drafter`, its drafter alone."""

    name, rules, target, section = "xe", ("train_xe",), "xe", "xe"
    sections, length = ("model", "xe", "seed", "training_captions"), "xe.epochs"
    after = ("photos", "corpus", "modules", "features", "triplets", "language_model", MEMORY)
    views = ("drafter",)

    def plan(self, plan: Plan, view: str) -> Step:
        if file := plan.settings.captions:
            raise CvlnmError(
                f"This experiment scores {file}, and has no model. Ask for its scores."
            )
        if plan.settings.trained_model:
            return plan["trained_model"]
        if plan.members:
            return plan["xe/ensemble"]
        if not plan.settings.trains_passes_in_turn:
            return super().plan(plan, "")
        if not view:
            return plan["deliberator"]
        return replace(super().plan(plan, view), settings=_without_deliberator(plan.settings))

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        return super().choices(_without_deliberator(settings) if view else settings, view)

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "language_model":
            return plan[name] if plan.settings.model.is_pretrained else None
        if name == MEMORY:
            return plan[name] if plan.settings.model.recalls and not view else None
        mines = plan.settings.model.has_memory and not plan.settings.start_from
        return plan[name] if mines or name != "triplets" else None

    def sources(self, plan: Plan, view: str) -> Sources:
        return _own_code(plan.settings.model.own_class) | inputs_of(plan).start(*MODEL_FILES)


class Deliberator(Training):
    name, rules, target, section = "deliberator", ("train_deliberator",), "xe", "xe"
    sections, length = Xe.sections, "xe.deliberator_epochs"
    after = ("photos", "corpus", "modules", "features", "model", MEMORY)

    def plan(self, plan: Plan, view: str) -> Step:
        is_needed = plan.settings.trains_passes_in_turn and not plan.members
        return super().plan(plan, view) if is_needed else plan["xe"]

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == MEMORY and not plan.settings.model.recalls:
            return None
        return plan["drafter/xe" if name == "model" else name]

    def training(self, step: Step) -> TrainingSettings:
        return step.settings.xe.of_deliberator()


class Scst(Training):
    name, rules, target, section = "scst", ("train_scst",), "scst", "scst"
    sections, length = ("scst", "seed", "training_captions"), "scst.epochs"
    after = ("photos", "corpus", "modules", "features", "model", "tags")

    def plan(self, plan: Plan, view: str) -> Step:
        if plan.members:
            return plan["ensemble"]
        return super().plan(plan, view) if plan.settings.scst.epochs else plan["xe"]

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """Version 1 sampled the second pass together with the drafter, if it decodes so."""
        model, scst = settings.model, settings.scst
        differs = model.deliberate and model.deliberator.with_drafter and scst.revises
        return super().choices(settings, view) | ({"version": 2} if differs else {})

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "tags" and not any("tagger" in x.needs for x in rewarded_metrics(plan.settings)):
            return None
        return plan["xe" if name == "model" else name]

    def sources(self, plan: Plan, view: str) -> Sources:
        return sources_of(plan, rewarded_metrics(plan.settings))


class CaptionMemory(Stage):
    name, rules, runs_network = MEMORY, ("memorise_captions",), True
    sections = ("training_captions", "seed")
    after = ("photos", "corpus", "features")

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """The seed only chooses the captions, so seeds that train on all of them share a memory."""
        return super().choices(settings, view) if settings.training_captions else {}


class Learning(Stage):
    name, rules, runs_network = "learning", ("check_learning",), True
    after = ("photos", "corpus", "modules", "features", "model", "xe_model")

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        return plan[{"model": "scst", "xe_model": "xe"}.get(name, name)]


class FastPath(Stage):
    name, rules, runs_network = "fast_path", ("compare_paths",), True
    after = ("photos", "corpus", "modules", "features", "model")

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        return plan["xe" if name == "model" else name]


class LanguageModel(Stage):
    name, rules = "language_model", ("provide_language_model",)

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """Where the name is also a source, the folder's content counts in its place."""
        named = {"name", "prompt"} if settings.model.is_captioner else {"name"}
        return {"language_model": settings.model.language_model.model_dump(include=named)}

    def sources(self, plan: Plan, view: str) -> Sources:
        name = plan.settings.model.language_model.name
        return inputs_of(plan).pretrained("name", "model.language_model.name", name)


class TrainedModel(Stage):
    name, rules = "trained_model", ("take_trained_model",)

    def sources(self, plan: Plan, view: str) -> Sources:
        if not (folder := plan.settings.trained_model):
            return {}
        names = [name for name in names_in(folder) if not name.startswith(NOT_THE_CAPTIONER)]
        return _own_code(plan.settings.model.own_class) | {"start": user_files(folder, names)}


class Ensemble(Stage):
    """Several runs' final models or, in the view `xe`, their XE models."""

    name, rules = "ensemble", ("join_ensemble",)
    views = ("xe",)

    def upstream(self, plan: Plan, view: str) -> dict[str, Step]:
        for name, member in plan.members.items():
            if _decodes_with(member) != _decodes_with(plan):
                raise CvlnmError(
                    f"{name} cannot join this ensemble. Members must share their corpus, their "
                    "features and model.deliberate."
                )
        return {f"member-{n}": x[view or "scst"] for n, x in enumerate(plan.members.values())}


def _decodes_with(plan: Plan) -> tuple[str, str, bool]:
    return plan["corpus"].key, plan["features"].key, plan.settings.model.deliberate


def _without_deliberator(settings: Settings) -> Settings:
    """Return the settings of the single-pass model, so that the drafter shares its training."""
    model = settings.model.model_copy(update={"deliberate": False})
    scst = settings.scst.model_copy(update={"epochs": 0})
    xe = settings.xe.of_drafter()
    return settings.model_copy(update={"model": model, "xe": xe, "scst": scst})


def _own_code(import_path: str) -> Sources:
    """Return the file of the user's drafter or module, and those of theirs that it imports."""
    if not import_path:
        return {}
    if not (file := file_of(import_path)):
        expected = import_path.partition(":")[0].replace(".", "/")
        fault = (
            f"model: there is no {expected}.py for {import_path}. "
            "Put it in the working folder, or install its package."
        )
        return {"own_code": Source(Path(), fault=fault)}
    files = {"own_code": file, **dict(sorted(own_files(import_path).items()))}
    return {name: user_file("model", path) for name, path in files.items()}


STAGES = (
    Xe(),
    Deliberator(),
    Scst(),
    CaptionMemory(),
    Learning(),
    FastPath(),
    LanguageModel(),
    TrainedModel(),
    Ensemble(),
)
