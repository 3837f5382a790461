"""Asks the stages for their steps, each when it is first needed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Protocol

from cvlnm.errors import CvlnmError
from cvlnm.settings import Settings
from cvlnm.settings.experiments import Catalogue, Run
from cvlnm.store.redos import Redos
from cvlnm.store.step import Step


class Declaration(Protocol):
    views: tuple[str, ...]

    def plan(self, plan: "Plan", view: str) -> Step: ...


class Plan:
    """One run's steps by their addresses: a stage's name, after any view, as in `val/scores`."""

    def __init__(self, plans: "Plans", settings: Settings, members: Mapping[str, "Plan"]) -> None:
        self._plans, self.settings, self.members = plans, settings, members
        self.redos = plans.redos
        self.steps: dict[str, Step] = {}
        """Those that have been planned so far."""

    def __getitem__(self, address: str) -> Step:
        view, _, name = address.rpartition("/")
        stage = self._plans.stages[name]
        if view not in stage.views:
            address, view = name, ""
        if address not in self.steps:
            self.steps[address] = step = stage.plan(self, view)
            self._plans.by_key |= {each.key: each for each in (step, *step.downloads)}
        return self.steps[address]


class Plans:
    def __init__(
        self,
        catalogue: Catalogue,
        stages: Mapping[str, Declaration],
        redos: Redos,
        settle: Callable[[Settings], Settings],
    ) -> None:
        """`settle` decides what a run's settings leave to the machine."""
        self._catalogue, self.stages, self.redos, self._settle = catalogue, stages, redos, settle
        self._made: dict[Run, Plan] = {}
        self.by_key: dict[str, Step] = {}

    def __getitem__(self, folder: str) -> Plan:
        return self._plan(self._catalogue.run(folder))

    def step(self, name: str, key: str) -> Step:
        """A target in the store gives only its key, so this may have to search all runs."""
        for run in () if key in self.by_key else self._all_runs():
            for view in ("", *self.stages[name].views):
                with suppress(CvlnmError):  # No job can belong to a run that is refused.
                    if self._plan(run)[f"{view}/{name}"].key == key:
                        return self.by_key[key]
        if key not in self.by_key:
            raise CvlnmError(f"No experiment has a step {name}/{key}. Were the settings changed?")
        return self.by_key[key]

    def _all_runs(self) -> Iterator[Run]:
        for run in (run for name in self._catalogue.entries for run in self._catalogue.runs(name)):
            with suppress(CvlnmError):
                seeds = self._catalogue.settings(run).seeds
                yield from (run._replace(seed=seed) for seed in (None, *seeds))

    def _plan(self, run: Run) -> Plan:
        if run not in self._made:
            self._catalogue.check_switches(run)
            members = self._catalogue.members(run.experiment)
            for member in filter(lambda x: self._catalogue.members(x.experiment), members):
                raise CvlnmError(f"{run}: {member} is an ensemble too. List its members instead.")
            plans = {str(member): self._plan(member) for member in members}
            self._made[run] = Plan(self, self._settle(self._catalogue.settings(run)), plans)
        return self._made[run]
