"""What a command asks for, as plans that are checked before any job starts."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from textwrap import shorten
from typing import Any

from cvlnm.command.site import Site
from cvlnm.command.targets import Need, needs_of
from cvlnm.errors import CvlnmError
from cvlnm.settings import RuntimeSettings
from cvlnm.settings.experiments import Catalogue, Run
from cvlnm.settings.layers import Layer
from cvlnm.settings.messages import suggest
from cvlnm.settings.releases import FIRST_DEFAULTS, kept_defaults
from cvlnm.stages import STAGES, TARGETS
from cvlnm.stages.shared.downloads import Downloads
from cvlnm.stages.shared.training import check_runs_unmixed
from cvlnm.store import ledger, reasons, tensorboard
from cvlnm.store.manifest import changed_code
from cvlnm.store.planner import Plans
from cvlnm.store.redos import Redos
from cvlnm.store.step import Step


class Request:
    """The plans of all experiments, and the steps of them that the targets need."""

    def __init__(
        self, config_folder: Path, presets: Sequence[Path | Layer], overrides: Mapping[str, Any]
    ) -> None:
        self.catalogue = self._as_given = Catalogue(config_folder, presets, overrides)
        self.store = self.catalogue.common.results_dir / "store"
        self._ledger = ledger.Ledger.of(self.store)
        if self._ledger.first_defaults:
            self.catalogue = Catalogue(config_folder, presets, overrides, FIRST_DEFAULTS)
        self.settings = self.catalogue.common
        self.catalogue.run(self.settings.experiment, "experiment: ")
        self.downloads = Downloads(self.settings)
        self.site = Site()
        self.plans = Plans(self.catalogue, STAGES, Redos(self.store), self.site.settle)
        self._needs: dict[Need, None] = {}
        self._inputs: dict[str, dict[str, Any]] = {}
        if self.settings.redo and "redo" not in overrides:
            raise CvlnmError("redo in a config file would redo every run. Give it with --config.")
        if name := self.settings.redo:
            if name not in (known := [*TARGETS, *STAGES]):
                raise CvlnmError(
                    f"redo: there is no stage {name}. {suggest(name, dict.fromkeys(known))}"
                )
            self.redo(TARGETS.get(name, [name]))

    def run_at(self, site: Site) -> None:
        """Until this is called, `auto` stands for the CPU. No key depends on it."""
        self.site = site
        self._replan(())

    def redo(self, stages: Iterable[str], files: Iterable[str] = ()) -> None:
        """Gives new keys to stages, and to the steps behind published files. Old runs stay."""
        self._replan(stages)
        for need in (need for file in files for need in needs_of(file, self.catalogue)):
            group = TARGETS.get(self.step(need).stage.target, [self.step(need).name])
            # One by one, since a step's lineage depends on the new key of the one before it.
            for name in [step.name for step in self.step(need).ancestry if step.name in group]:
                self._replan([x.lineage for x in self.step(need).ancestry if x.name == name])

    def ask(self, targets: Iterable[str]) -> list[Step]:
        """Refuses targets whose inputs are at fault, and returns their last steps."""
        needs = [need for target in targets for need in needs_of(str(target), self.catalogue)]
        self._needs |= dict.fromkeys(needs)
        sources = [(name, x) for step in self._needed() for name, x in step.sources.items()]
        if faults := dict.fromkeys(source.fault for _, source in sources if source.fault):
            raise CvlnmError("\n".join(faults))
        # One experiment may fine-tune what another has published, if this command leaves it alone.
        starts = {source.path for name, source in sources if name == "start"}
        others = {source.path for _, source in sources if source.digest} - starts
        self._protect(others, [*self.catalogue.entries, "tables"])
        self._protect(starts, self.experiments)
        return list(map(self.step, needs))

    def step(self, need: Need) -> Step:
        return self.plans[str(need.run)][need.address]

    def inputs(self, step: Step) -> dict[str, Any]:
        """They are settled once, since what the store holds can decide them."""
        if step.id not in self._inputs:
            self._inputs[step.id] = step.stage.inputs(step)
        return self._inputs[step.id]

    @property
    def experiments(self) -> set[str]:
        return {need.run.experiment for need in self._needs}

    def check_tools(self) -> Iterable[str]:
        """Refuses steps that this environment cannot run, and returns warnings."""
        steps = (step for step in self._needed() if not step.is_finished)
        return dict.fromkeys(filter(None, (step.stage.check_tools(step) for step in steps)))

    def networks(self, running: Collection[str]) -> dict[Step, RuntimeSettings]:
        """Of the steps with these ids, those that use the device, and their settings as given."""
        runs = {x: run for run, _, x in self._asked() if x.id in running and x.stage.uses_device(x)}
        given = {x: self.catalogue.settings(self.catalogue.run(x)) for x in set(runs.values())}
        return {step: given[run].runtime for step, run in runs.items()}

    def warnings(self) -> Iterator[str]:
        redo, runs = self.settings.redo, list({need.run: None for need in self._needs})
        if redo and not any(step.redone_at == step.redos.now for step in self._needed()):
            raise CvlnmError(f"redo: the targets do not need {redo}. Ask for one that does.")
        check_runs_unmixed((step for step in self._needed() if step.is_finished), self.store)
        if self.settings.demo and "data_dir" in self.settings.model_fields_set:
            yield "This is the demo, which draws its own photos. Is --configfile missing?"
        yield from self.catalogue.ineffective_overrides(runs)
        if self._ledger.first_defaults and any(step.stage.length for step in self._needed()):
            pairs = ((self.catalogue.settings(run), self._as_given.settings(run)) for run in runs)
            yield from dict.fromkeys(note for pair in pairs for note in kept_defaults(*pair))
        points: dict[str, Run] = {}
        for need in (need for need in self._needs if need.run.point and need.run.seed is None):
            first = points.setdefault(self.step(need).id, need.run)
            if first != need.run and first.experiment == need.run.experiment:
                yield f"{need.run} repeats {first}: the swept setting has no effect on them."
        yield from self._outdated_code()

    def reasons(self, running: Collection[str]) -> Iterable[str]:
        """For each step with one of these ids, what makes it run."""
        lines = {}
        for run, address, step in self._asked():
            if step.id in running and step.id not in lines:
                before = self._ledger.uses.get(step.settings.dataset, {}).get(run, {}).get(address)
                why = reasons.why(step, self._ledger, before)
                lines[step.id] = f"{address} of {run} will run: {why}."
        return lines.values()

    def remember(self) -> None:
        """Call once jobs really start, so that a dry run changes nothing."""
        redos = self.plans.redos
        redos.enter(
            self.store, {(x.name, x.lineage) for x in self._needed() if x.redone_at == redos.now}
        )
        ledger.enter(self.store, self._asked())
        for dataset in {step.settings.dataset for step in self._needed()}:
            tensorboard.link_logs(self.store, dataset)

    def _outdated_code(self) -> Iterator[str]:
        changed = {step.name: files for step in self._needed() if (files := changed_code(step))}
        if changed:
            listed = (
                f"{name} ({shorten(', '.join(files), 80)})" for name, files in changed.items()
            )
            yield (
                f"Other source code made the stored {', '.join(listed)}. "
                f"To make one again, add redo={next(iter(changed))} or the like to --config."
            )

    def _replan(self, redone: Iterable[str]) -> None:
        self.plans.redos.asked |= set(redone)
        self.plans = Plans(self.catalogue, STAGES, self.plans.redos, self.site.settle)

    def _needed(self) -> list[Step]:
        return list(dict.fromkeys(x for need in self._needs for x in self.step(need).ancestry))

    def _asked(self) -> Iterator[tuple[str, str, Step]]:
        """Each needed step, after its run and its address there."""
        needed, runs = {step.id for step in self._needed()}, [str(x.run) for x in self._needs]
        for run in dict.fromkeys(x for own in runs for x in (*self.plans[own].members, own)):
            steps = self.plans[run].steps.items()
            yield from ((run, address, step) for address, step in steps if step.id in needed)

    def _protect(self, inputs: Iterable[Path], names: Iterable[str]) -> None:
        published = {(self.settings.results_dir / name).resolve() for name in names}
        for path in inputs:
            if published & {path.resolve(), *path.resolve().parents}:
                raise CvlnmError(
                    f"{path} lies in an experiment's folder, which a run overwrites. "
                    "Move it, or change results_dir."
                )
