"""The plans of all runs, each made when it is first asked for."""

from collections.abc import Iterator, Mapping

from cvlnm.errors import CvlnmError
from cvlnm.pipeline.plan import Plan
from cvlnm.pipeline.step import Step
from cvlnm.settings.experiments import Catalogue, Run


class Plans:
    def __init__(self, catalogue: Catalogue, takes: Mapping[str, str]) -> None:
        self._catalogue, self._takes = catalogue, takes
        self._made: dict[Run, Plan] = {}
        self._by_key: dict[str, Step] = {}

    def __getitem__(self, folder: str) -> Plan:
        return self._plan(self._catalogue.run(folder))

    def step(self, key: str) -> Step:
        """A target in the store gives only its key, so this may have to search all runs."""
        runs = self._all_runs()
        while key not in self._by_key:
            if not (run := next(runs, None)):
                raise CvlnmError(f"No experiment has a step {key}. Were the settings changed?")
            try:
                self._plan(run)
            except CvlnmError:  # No job can belong to a run that is refused.
                continue
        return self._by_key[key]

    def _all_runs(self) -> Iterator[Run]:
        for name in self._catalogue.entries:
            yield from self._catalogue.runs(name)

    def _plan(self, run: Run) -> Plan:
        if run not in self._made:
            self._catalogue.check_switches(run)
            settings = self._catalogue.settings(run)
            members = {
                str(m): self._member(m, run) for m in self._catalogue.members(run.experiment)
            }
            self._made[run] = plan = Plan(settings, self._takes, members)
            for last in plan.steps.values():
                self._by_key |= {step.key: step for step in (*last.ancestry(), *last.downloads)}
            for seed in settings.seeds:
                self._plan(run._replace(seed=seed))
        return self._made[run]

    def _member(self, member: Run, ensemble: Run) -> Plan:
        if self._catalogue.members(member.experiment):
            raise CvlnmError(f"{ensemble}: {member} is an ensemble too. List its members instead.")
        return self._plan(member)
