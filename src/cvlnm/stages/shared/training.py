"""A stage that trains in a run folder, which one job at a time may use."""

import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from cvlnm.data.boxes import BoxSet
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import fingerprint
from cvlnm.files.locks import locked
from cvlnm.files.text import read_json, write_json
from cvlnm.runtime.process import performing
from cvlnm.runtime.requirements import DETECTRON2
from cvlnm.settings import Settings
from cvlnm.settings.messages import suggest
from cvlnm.settings.training import TrainingSettings
from cvlnm.stages.shared.stage import Stage
from cvlnm.stages.shared.work import captioner_flops, count_photos
from cvlnm.store.job import Job
from cvlnm.store.ledger import Ledger
from cvlnm.store.manifest import Manifest, changed_code
from cvlnm.store.provenance import PACKAGE, code_digests
from cvlnm.store.sources import user_files
from cvlnm.store.step import RUN_POINTER, Step, checkpoints_of
from cvlnm.store.tensorboard import link_logs
from cvlnm.vision.store import read_index

OF_THE_SECOND_PASS = ("drafts", "deliberator_epochs")
AFTER_TRAINING = ("keep", "keep_xe_model")
"""These only choose what is stored. A checkpoint has both the best and the last epoch."""

logger = logging.getLogger(__name__)


class Training(Stage):
    memory_mb, runtime, threads, on_device = 16_000, "2d", 8, True

    @abstractmethod
    def run_folder(self, job: Job) -> Path:
        """From `Step.run_folder`, given all that the training reads."""

    @abstractmethod
    def fit(self, job: Job, folder: Path) -> None:
        """What each of the training processes does."""

    def run(self, job: Job) -> None:
        folder, runtime = self.run_folder(job), job.settings.runtime
        logger.info("Checkpoints are in %s", folder)
        refusal = f"Another process trains in {folder}. Wait for it to end, or stop it."
        # One command may ask for several lengths of a run. Those take turns.
        with FileLock(f"{job.command}.{folder.name}.turn"), locked(folder / "run.lock", refusal):
            write_json(job.step.folder / RUN_POINTER, folder.name)
            link_logs(folder.parents[1], job.settings.dataset)
            if not any(folder.glob("*.pt")):
                Manifest(code=code_digests(self)).save(folder)
            elif files := changed_code(job.step):
                logger.warning("Other source code began this run (%s).", ", ".join(files))
            if runtime.processes == 1:
                return self.fit(job, folder)
            from cvlnm.runtime.launcher import launch

            work = partial(self._fit_in_process, job, folder)
            return launch(work, runtime.processes, on_gpus=runtime.device == "cuda")

    def _fit_in_process(self, job: Job, folder: Path) -> None:
        from cvlnm.runtime.distributed import is_main, world_size

        with performing(job.log, max(1, job.threads // world_size()), quiet=not is_main()):
            self.fit(job, folder)


class CaptionerTraining(Training):
    title: str
    """In logs, curves and model cards."""
    section: str
    """Of the settings, the one that has its optimiser and schedule."""
    outputs = {"model": "model/", "record": "training.json"}
    code = (
        "models/",
        "training/",
        "training/losses/",
        "decoding/sampling",
        "decoding/teacher_forcing",
        "evaluation/cider",
        "evaluation/reward",
        "evaluation/tensor_cider",
        "evaluation/token_scores",
        "stages/shared/captioner",
    )

    def training(self, step: Step) -> TrainingSettings:
        return getattr(step.settings, self.section)

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices = super().choices(settings, view)
        if not settings.model.deliberate:  # The first release's keys have `trade_off` even then.
            own = choices.get(self.section, {}).items()
            choices[self.section] = {k: x for k, x in own if k not in OF_THE_SECOND_PASS}
        return choices

    def can_grow(self, settings: Settings) -> bool:
        """A cosine spans the whole run, so its every rate depends on the length."""
        return getattr(settings, self.section).schedule != "cosine"

    def check_tools(self, step: Step) -> None:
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

    def reading_sources(self, step: Step) -> AbstractContextManager:
        """They are read at the start and confirmed then, so the user may go on editing them."""
        return nullcontext()

    def run_folder(self, job: Job) -> Path:
        """Features count by their recipe, since a GPU extracts a lost shard to other bytes."""
        files, store = dict(sorted(vars(job.input).items())), job.step.upstream["features"]
        extractor = read_index(files.pop("features")).extractor
        features = fingerprint(
            extractor, fingerprint(*store.recipe, store.digests, store.redone_at)
        )
        own = job.step.digests.values()  # Code, or a model to tune.
        choices = dict(job.step.choices)
        given = choices.pop(self.section, {}).items()
        if others := {k: x for k, x in given if k not in AFTER_TRAINING}:
            choices[self.section] = others
        run = job.step.run_folder(features, *filter(None, files.values()), *own, choices=choices)
        # That name leaves out the class token. Runs that were begun under it keep it.
        extractor_step = store.upstream.get("extractor")
        has_token = bool(extractor_step and _has_class_token(extractor_step.choices))
        begun = class_tokens_by_run(run.parents[1]).get(run.name, {False})
        apart = run.with_name(f"{run.name}-{fingerprint(has_token)}")
        return run if begun == {has_token} and not apart.exists() else apart


def class_tokens_by_run(store: Path) -> dict[str, set[bool]]:
    """Return, for each run folder, whether the features of its steps have a class token."""
    steps, found = Ledger.of(store).steps, defaultdict(set)
    for name, entry in steps.items():
        read = (
            x for each in entry.reads if each.startswith("features/") for x in steps[each].reads
        )
        extractor = next((steps[x] for x in read if x.startswith("extractor/")), None)
        if extractor and (run := checkpoints_of(store / name)):
            found[run.name].add(_has_class_token(extractor.settings))
    return dict(found)


def check_runs_unmixed(steps: Iterable[Step], store: Path) -> None:
    """Raise if a stored training shared its checkpoints with one on other features."""
    tokens = class_tokens_by_run(store)
    for step in steps:
        if (run := checkpoints_of(step.folder)) and len(tokens.get(run.name, ())) > 1:
            raise CvlnmError(
                f"An earlier release gave trainings with and without grid.class_token the same "
                f"checkpoints, so {step.folder} may hold the other one's model. "
                f"Add redo={step.name} to --config."
            )


def _has_class_token(choices: Mapping[str, Any]) -> bool:
    return choices.get("grid", {}).get("class_token", False)


def trainings_behind(step: Step) -> list[Step]:
    """In their order, those that this run gave the model that `step` reads."""
    model = step.upstream.get("model")
    is_trained = model and isinstance(model.stage, CaptionerTraining)
    return [*trainings_behind(model), model] if model and is_trained else []


class BranchTraining(Training):
    code = ("vision/detector/",)

    def check_tools(self, step: Step) -> None:
        DETECTRON2.check("The detector")

    def run_folder(self, job: Job) -> Path:
        """The first release left the photos out of its name, so only other ones rename it."""
        start = getattr(job.input, "detector", None) or job.optional_source("weights")
        folder = job.step.run_folder(job.input.boxes, *filter(None, [start]))
        files = sorted(image.file for image in BoxSet.load(job.input.boxes).train)
        photos = user_files(job.source("visual_genome_images"), files).digest
        if not (first := folder / "photos.json").exists():
            write_json(first, photos)
        return folder if read_json(first) == photos else folder.with_name(f"{folder.name}-{photos}")
