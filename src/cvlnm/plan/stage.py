"""What a stage declares to the planner: all that its key is made from.

Its files and resources are in its rule in `workflow/rules/`, and its work in that rule's script.
"""

from dataclasses import replace
from typing import Any

from cvlnm.plan.keys import non_default_settings
from cvlnm.plan.planner import Plan
from cvlnm.settings import Settings
from cvlnm.store.code import code_digests
from cvlnm.store.sources import Source
from cvlnm.store.step import Step

type Sources = dict[str, Source]


class Stage:
    name: str
    """Its folder in the store."""
    rules: tuple[str, ...]
    """The rule that finishes a step, and then any whose jobs share the work before it."""
    target = ""
    """Its name on the command line, which several stages may share."""
    version = 1
    """Raise it when the code changes the result, so that old results are not served."""
    sections: tuple[str, ...] = ()
    """The sections of the settings that shape its result."""
    length = ""
    """A training's setting that may grow without starting again."""
    after: tuple[str, ...] = ()
    """The stages whose outputs it reads."""
    views: tuple[str, ...] = ()
    """A run has one step of this stage, and one more for each of these."""
    runs_network = False
    takes_slice = False
    """Whether a preflight gives it only some of the photos. Later stages then have only those."""
    shard_count = ""
    """The setting that says how many jobs share its work."""

    def sources(self, plan: Plan, view: str) -> Sources:
        """Return the user's files that it reads."""
        return {}

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """Return the settings in its key."""
        return non_default_settings(settings, self.sections)

    def can_grow(self, settings: Settings) -> bool:
        """Tell whether a longer run begins as a shorter one does."""
        return True

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        """Return the step that a name in `after` stands for, if this run needs one."""
        return plan[f"{view}/{name}"]

    def upstream(self, plan: Plan, view: str) -> dict[str, Step]:
        return {name: step for name in self.after if (step := self.earlier(plan, view, name))}

    def plan(self, plan: Plan, view: str) -> Step:
        upstream = self.upstream(plan, view)
        sources, choices = self.sources(plan, view), self.choices(plan.settings, view)
        if sources and plan.settings.demo:
            upstream["demo"] = plan["demo"]
        section, _, key = self.length.partition(".")
        length = choices.get(section, {}).pop(key, None) if self.can_grow(plan.settings) else None
        for values in (x for x in choices.values() if isinstance(x, dict)):
            for file_setting in values.keys() & sources.keys():  # Its content counts instead.
                del values[file_setting]
        choices |= {"slice": plan.slice} if plan.slice and self.takes_slice else {}
        choices = {name: value for name, value in choices.items() if value != {}}
        step = Step(self.name, plan.settings, choices, self.version, length, upstream, sources)
        code = code_digests(*self.rules)
        labelled = (replace(step, code=code, edit=x) for x in plan.edits.labels_of(self))
        steps = [replace(x, redone_at=plan.redos.time_of(self.name, x.lineage)) for x in labelled]
        return next((step for step in steps if step.is_finished), steps[0])

    def check(self, step: Step) -> str | None:
        """Raise before any job if this one could not run, or return a warning."""
        return None

    def shards(self, step: Step) -> list[str]:
        """Return the files of the jobs that share its work. Their number is in no key."""
        return []

    def uses_device(self, step: Step) -> bool:
        return self.runs_network

    def processes(self, step: Step) -> int:
        return step.settings.runtime.processes if self.length else 1

    def gpus(self, step: Step) -> int:
        on_gpus = self.uses_device(step) and step.settings.runtime.device == "cuda"
        return self.processes(step) * on_gpus

    def flops(self, step: Step) -> float:
        """Return a rough count of operations, for a stage that could take days on a CPU."""
        return 0

    def least_bytes(self, step: Step) -> int:
        """Return the disk space that it is sure to take, for a stage that can fill a disk."""
        return 0


def json_shards(step: Step, count: int, output: str) -> list[str]:
    """A finished step keeps the shards that it has, whatever their number is set to now."""
    if step.is_finished and (step.folder / output).exists():
        count = len(list(step.folder.glob("shard-*.json")))
    return [f"shard-{n}-of-{count}.json" for n in range(count) if count > 1]
