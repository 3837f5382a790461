"""The steps that a command's targets need, and all that can be checked before any job starts."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.files.edits import check_unedited
from cvlnm.plan.downloads import Downloads
from cvlnm.plan.edits import Edits
from cvlnm.plan.planner import Plans
from cvlnm.plan.site import Site
from cvlnm.plan.slices import shortened, slice_of
from cvlnm.plan.stages import STAGES, TARGETS
from cvlnm.plan.targets import Need, brought_with, needs_of
from cvlnm.settings import RuntimeSettings, Settings
from cvlnm.settings.experiments import Catalogue, Run
from cvlnm.settings.layers import Layer
from cvlnm.settings.messages import suggest
from cvlnm.store import ledger, tensorboard
from cvlnm.store.redos import Redos
from cvlnm.store.step import Step


class Request:
    def __init__(
        self, config_folder: Path, presets: Sequence[Path | Layer], overrides: Mapping[str, Any]
    ) -> None:
        self.catalogue = Catalogue(config_folder, presets, overrides)
        self.settings = settings = self.catalogue.common
        self.store = settings.results_dir / "store"
        self.catalogue.run(settings.experiment, "experiment: ")
        self.downloads, self.site = Downloads(settings), Site()
        edits = Edits(self.store, settings.edited_source)
        self.plans = Plans(self.catalogue, STAGES, Redos(self.store), edits, self._settle)
        self.is_preflight = False
        self.needs: dict[Need, None] = {}
        self.files: set[Path] = set()
        """The targets, and all published files that they bring with them."""
        if settings.redo and "redo" not in overrides:
            raise CvlnmError("redo in a config file would redo every run. Give it with --config.")
        if name := settings.redo:
            if name not in (known := [*TARGETS, *STAGES]):
                raise CvlnmError(
                    f"redo: there is no stage {name}. {suggest(name, dict.fromkeys(known))}"
                )
            self.redo(TARGETS.get(name, [name]))

    def run_at(self, site: Site) -> None:
        """Settle what `runtime.device: auto` stands for, which is the CPU until this is called."""
        self.site, self.plans = site, replace(self.plans)

    def rehearse(self) -> None:
        """Plan a preflight of whatever is asked for, in place of its real run."""
        self.is_preflight, self.plans = True, replace(self.plans)

    def redo(self, stages: Iterable[str], files: Iterable[str] = ()) -> None:
        """Give new keys to stages, and to the steps behind published files. Old runs stay."""
        self._plan_anew(stages)
        for need in (need for file in files for need in needs_of(file, self.catalogue)):
            last = self.step(need).name
            group = TARGETS.get(STAGES[last].target, [last])
            # One by one, since a step's lineage depends on the new key of the one before it.
            for name in [step.name for step in self.step(need).ancestry if step.name in group]:
                self._plan_anew([x.lineage for x in self.step(need).ancestry if x.name == name])

    def ask(self, targets: Iterable[str]) -> list[Step]:
        """Refuse targets whose inputs are at fault, and return their last steps."""
        asked = [x for target in targets for x in brought_with(Path(target), self.catalogue)]
        needs = [need for target in asked for need in needs_of(str(target), self.catalogue)]
        if self.is_preflight:
            needs += [Need(x.run, "fast_path") for x in needs if self._has_fast_path(x)]
        self.files |= set(asked)
        self.needs |= dict.fromkeys(needs)
        sources = [(name, x) for step in self.needed() for name, x in step.sources.items()]
        if faults := dict.fromkeys(source.fault for _, source in sources if source.fault):
            raise CvlnmError("\n".join(faults))
        # One experiment may fine-tune what another has published, if this command leaves it alone.
        starts = {source.path for name, source in sources if name == "start"}
        others = {source.path for _, source in sources if source.digest} - starts
        self._protect(others, [*self.catalogue.entries, "tables"])
        self._protect(starts, self.experiments)
        for table in (x for x in asked if x.name == "all_captions.csv"):
            check_unedited(table)
        self.plans.edits.check({step.name for step in self.needed()})
        return list(map(self.step, needs))

    def step(self, need: Need) -> Step:
        return self.plans[str(need.run)][need.address]

    @property
    def experiments(self) -> set[str]:
        return {need.run.experiment for need in self.needs}

    def needed(self) -> list[Step]:
        return list(dict.fromkeys(x for need in self.needs for x in self.step(need).ancestry))

    def asked(self) -> Iterator[tuple[str, str, Step]]:
        """Yield each needed step, after its run and its address there."""
        needed, runs = set(self.needed()), [str(need.run) for need in self.needs]
        for run in dict.fromkeys(x for own in runs for x in (*self.plans[own].members, own)):
            steps = self.plans[run].steps.items()
            yield from ((run, address, step) for address, step in steps if step in needed)

    def pending(self, until: Collection[str] = ()) -> list[Step]:
        """Return the steps that have yet to run, or only those up to the stages `until`."""
        found: dict[str, Step] = {}

        def visit(step: Step) -> None:
            if not (step.id in found or step.is_finished):
                for earlier in step.upstream.values():
                    visit(earlier)
                found[step.id] = step

        for step in [x for x in self.needed() if x.name in until] or map(self.step, self.needs):
            visit(step)
        return list(found.values())

    def networks(self, pending: Iterable[Step]) -> dict[Step, RuntimeSettings]:
        """Return those steps that use the device, with their settings as the user gave them."""
        ids = {step.id for step in pending if STAGES[step.name].uses_device(step)}
        runs = {step: run for run, _, step in self.asked() if step.id in ids}
        given = {x: self.catalogue.settings(self.catalogue.run(x)) for x in set(runs.values())}
        return {step: given[run].runtime for step, run in runs.items()}

    def check_redo(self) -> None:
        now, name = self.plans.redos.now, self.settings.redo
        if name and not any(step.redone_at == now for step in self.needed()):
            raise CvlnmError(f"redo: the targets do not need {name}. Ask for one that does.")

    def warnings(self) -> Iterator[str]:
        if self.settings.demo and "data_dir" in self.settings.model_fields_set:
            yield "This is the demo, which draws its own photos. Is --configfile missing?"
        yield from self.catalogue.ineffective_overrides(list({x.run: None for x in self.needs}))
        points: dict[str, Run] = {}
        for need in (need for need in self.needs if need.run.point and need.run.seed is None):
            first = points.setdefault(self.step(need).id, need.run)
            if first != need.run and first.experiment == need.run.experiment:
                yield f"{need.run} repeats {first}: the swept setting has no effect on them."

    def remember(self) -> None:
        """Enter the plan in the store's records. A dry run does not call this."""
        redos, needed = self.plans.redos, self.needed()
        # The experiments go on using their real steps, so pruning removes those of a preflight.
        ledger.enter(self.store, needed, () if self.is_preflight else self.asked())
        redos.enter({(x.name, x.lineage) for x in needed if x.redone_at == redos.now})
        self.plans.edits.enter({step.name for step in needed}, STAGES.values())
        for dataset in {step.settings.dataset for step in needed}:
            tensorboard.link_logs(self.store, dataset)

    def _settle(self, given: Settings) -> tuple[Settings, dict[str, Any] | None]:
        settings = self.site.settle(given)
        if not self.is_preflight:
            return settings, None
        return shortened(settings), slice_of(settings, on_cluster=not self.site.cores)

    def _has_fast_path(self, need: Need) -> bool:
        settings, has_xe = (
            self.step(need).settings,
            "xe" in {x.name for x in self.step(need).ancestry},
        )
        is_fast = settings.runtime.device == "cuda" or settings.runtime.fixed_shapes is True
        return is_fast and has_xe and not self.plans[str(need.run)].members

    def _plan_anew(self, redone: Iterable[str]) -> None:
        self.plans.redos.asked |= set(redone)
        self.plans = replace(self.plans)

    def _protect(self, inputs: Iterable[Path], names: Iterable[str]) -> None:
        published = {(self.settings.results_dir / name).resolve() for name in names}
        for path in inputs:
            if published & {path.resolve(), *path.resolve().parents}:
                raise CvlnmError(
                    f"{path} lies in an experiment's folder, which a run overwrites. "
                    "Move it, or change results_dir."
                )
