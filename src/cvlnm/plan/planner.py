"""Asks the stages for their steps, each when it is first needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.plan.edits import Edits
from cvlnm.settings import Settings
from cvlnm.settings.experiments import Catalogue, Run
from cvlnm.store.redos import Redos
from cvlnm.store.step import Step


class Plan:
    """One run's steps by their addresses: a stage's name, after any view, as in `val/scores`."""

    def __init__(self, plans: "Plans", settings: Settings, members: Mapping[str, "Plan"]) -> None:
        self._stages, self.redos, self.edits = plans.stages, plans.redos, plans.edits
        self.members = members
        self.settings, self.slice = plans.settle(settings)
        self.steps: dict[str, Step] = {}
        """The steps that have been planned so far."""

    def __getitem__(self, address: str) -> Step:
        view, _, name = address.rpartition("/")
        if view not in self._stages[name].views:
            address, view = name, ""
        if address not in self.steps:
            self.steps[address] = self._stages[name].plan(self, view)
        return self.steps[address]


@dataclass
class Plans:
    """Each run's plan, by the name of its folder in the results."""

    catalogue: Catalogue
    stages: Mapping[str, Any]
    redos: Redos
    edits: Edits
    settle: Callable[[Settings], tuple[Settings, dict[str, Any] | None]]
    """Decides what a run's settings leave to the machine, and the slice of any preflight."""
    _made: dict[Run, Plan] = field(default_factory=dict, init=False)

    def __getitem__(self, folder: str) -> Plan:
        run, catalogue = self.catalogue.run(folder), self.catalogue
        if run not in self._made:
            catalogue.check_switches(run)
            members = catalogue.members(run.experiment)
            for member in filter(lambda x: catalogue.members(x.experiment), members):
                raise CvlnmError(f"{run}: {member} is an ensemble too. List its members instead.")
            plans = {str(member): self[str(member)] for member in members}
            self._made[run] = Plan(self, catalogue.settings(run), plans)
        return self._made[run]
