"""What a stage declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from cvlnm.settings import Settings
from cvlnm.settings.releases import departures
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.provenance import code_digests
from cvlnm.store.sources import Source, unchanged
from cvlnm.store.step import Step

type Sources = dict[str, Source]


class Stage(ABC):
    """It has the name of its file, as has its folder in the store."""

    rule: str
    target = ""
    """Its name on the command line, which several stages may share."""
    version = 1
    """Raise it when the code changes the result, so that old results are not served."""
    sections: tuple[str, ...] = ()
    """Of the settings, those that shape its result."""
    length = ""
    """Of a training, the setting that may grow without starting again."""
    reads: tuple[str, ...] = ()
    """Outputs of earlier stages as `stage.output`, or as one word where both are alike."""
    outputs: ClassVar[Mapping[str, str]]
    """Their files by name. A folder ends in a slash."""
    code: tuple[str, ...] = ()
    """How the paths begin of the source whose edits get a warning, beside this stage's file."""
    views: tuple[str, ...] = ()
    """A run has one step of this stage, and one more for each of these."""
    verified = True
    """Whether jobs check its outputs against their digests before they read them."""
    watched: ClassVar[Mapping[str, Callable[[Step, bool], Any]]] = {}
    """Values outside the key whose change reruns the job, from the step and whether --sdm is on."""

    memory_mb, runtime, threads = 4_000, "10m", 1
    on_device = False
    """Whether it computes with torch, on `runtime.device`."""
    local = False
    """Whether it stays on the machine that runs Snakemake, since compute nodes may be offline."""

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    @abstractmethod
    def run(self, job: Job) -> None:
        """From `job.input` and the step's sources to `job.output`."""

    def sources(self, plan: Plan, view: str) -> Sources:
        """The user's files that it reads."""
        return {}

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """The settings in its key."""
        return departures(settings, self.sections)

    def can_grow(self, settings: Settings) -> bool:
        """Whether a longer run begins as a shorter one does."""
        return True

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        """The step that a stage's name in `reads` stands for, if this run needs one."""
        return plan[f"{view}/{name}"]

    def check_tools(self, step: Step) -> str | None:
        """Raises if this environment cannot run the job, or returns a warning."""
        return None

    def plan(self, plan: Plan, view: str) -> Step:
        names = dict.fromkeys(entry.partition(".")[0] for entry in self.reads if entry != "demo")
        upstream = {name: step for name in names if (step := self.earlier(plan, view, name))}
        sources, choices = self.sources(plan, view), self.choices(plan.settings, view)
        if sources and plan.settings.demo:
            upstream["demo"] = plan["demo"]
        section, _, key = self.length.partition(".")
        length = choices.get(section, {}).pop(key, None) if self.can_grow(plan.settings) else None
        for values in (x for x in choices.values() if isinstance(x, dict)):
            for file_setting in values.keys() & sources.keys():  # Its content counts instead.
                del values[file_setting]
        choices = {name: value for name, value in choices.items() if value != {}}
        return Step(self, plan.settings, choices, length, upstream, sources, plan.redos)

    def inputs(self, step: Step) -> dict[str, Any]:
        """The files of `job.input`. One that the step does not need is an empty list."""
        files: dict[str, Any] = {"downloads": [each.file("data") for each in step.downloads]}
        for entry in self.reads:
            name, output = entry.partition(".")[0], entry.rpartition(".")[2]
            files[output] = step.upstream[name].file(output) if name in step.upstream else []
        return files

    def code_behind(self, step: Step) -> dict[str, str]:
        """The digests of the source that made a step's result."""
        return code_digests(self)

    def reading_sources(self, step: Step) -> AbstractContextManager:
        return unchanged(x for each in (step, *step.downloads) for x in each.sources.values())

    def processes(self, step: Step) -> int:
        return step.settings.runtime.processes if self.length else 1

    def uses_device(self, step: Step) -> bool:
        """Whether any job of this step runs a network."""
        return self.on_device

    def flops(self, step: Step) -> float:
        """A rough count, for a stage that could take days on a CPU."""
        return 0

    def gpus(self, step: Step) -> int:
        computes = self.on_device and self.uses_device(step)
        return self.processes(step) * (computes and step.settings.runtime.device == "cuda")


class Evaluation(Stage):
    """Of the final model on the test split, or as its view says."""

    views: tuple[str, ...] = ("val", "xe", "xe/val")
    memory_mb, runtime = 8_000, "2h"

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        # Of COCO's official split, only the server has the test captions.
        has_no_test = settings.corpus.split == "official" and view in ("", "xe")
        split = "val" if view.endswith("val") or has_no_test else "test"
        return super().choices(settings, view) | {"split": split}

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "model":
            return plan["xe" if view.startswith("xe") else "scst"]
        return super().earlier(plan, view, name)
