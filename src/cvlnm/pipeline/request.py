"""Turns a command line into checked plans, before any job starts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cvlnm.data.coco import SERVER_SETS
from cvlnm.errors import CvlnmError
from cvlnm.files import read_json, write_json
from cvlnm.pipeline.downloads import Downloads
from cvlnm.pipeline.plan import Plan
from cvlnm.pipeline.provenance import model_source_digest
from cvlnm.pipeline.step import Step
from cvlnm.settings.layers import load_experiments
from cvlnm.settings.messages import suggest

# The stages that have a name on the command line, and their steps.
STAGES = {
    "corpus": ("corpus",),
    "visual_genome": ("visual_genome",),
    "detector": ("object_branch", "detector"),
    "features": ("features",),
    "tags": ("tags", "modules"),
    "triplets": ("triplets",),
    "xe": ("xe",),
    "scst": ("scst",),
    "scores": ("captions", "scores"),
}


class Request:
    """The plans of all experiments, and the steps of them that the targets need."""

    def __init__(
        self,
        config_folder: Path,
        presets: Sequence[Path],
        overrides: Mapping[str, Any],
        targets: Iterable[str],
    ) -> None:
        self._experiments = load_experiments(config_folder, presets, overrides)
        self._listing = config_folder / "experiments.yaml"
        self.settings = next(iter(self._experiments.values()))
        self._check_experiment(self.settings.experiment)
        self._check_one_table_of_downloads()
        self.downloads = Downloads(self.settings)
        self._targets = [found for t in targets or ["scores"] for found in self._parse(str(t))]
        self._redo_file = self.settings.results_dir / "store" / "redone.json"
        self._redos = read_json(self._redo_file) if self._redo_file.exists() else []
        self._plan()
        if self.settings.redo and "redo" not in overrides:
            raise CvlnmError("redo in a config file would redo every run. Give it with --config.")
        sources = [source for step in self._needed() for source in step.sources.values()]
        if faults := dict.fromkeys(source.fault for source in sources if source.fault):
            raise CvlnmError("\n".join(faults))
        self._protect(source.path for source in sources if source.digest)

    def redo(self) -> None:
        """Gives the stage in `redo` new keys. Its old results and checkpoints stay as they are."""
        time = datetime.now(UTC).isoformat()
        for name in STAGES[self.settings.redo] if self.settings.redo else ():
            lineages = {step.lineage for step in self._needed() if step.name == name}
            if not lineages:
                raise CvlnmError(
                    f"redo: the targets do not need {self.settings.redo}. Ask for one that does."
                )
            self._redos += [{"step": name, "time": time, "lineage": x} for x in sorted(lineages)]
            self._plan()

    def remember_redo(self) -> None:
        """Call once jobs really start, so that a dry run or `--unlock` changes nothing."""
        if self.settings.redo:
            write_json(self._redo_file, self._redos)

    def warnings(self) -> Iterator[str]:
        if self.settings.demo and "data_dir" in self.settings.model_fields_set:
            yield "This is the demo, which draws its own photos. Is --configfile missing?"
        for record in {step.folder / "training.json" for step in self._needed()}:
            if record.exists() and read_json(record)["model_source"] != model_source_digest():
                yield (
                    f"The model's source has changed since {record.parent} was trained. "
                    "To train it again, add redo=xe to --config."
                )

    def step(self, key: str) -> Step:
        return self._by_key[key]

    def _plan(self) -> None:
        takes = {redo["lineage"]: redo["time"] for redo in self._redos}
        self.plans = {name: Plan(s, takes) for name, s in self._experiments.items()}
        self._by_key = {
            step.key: step
            for plan in self.plans.values()
            for last in plan.steps.values()
            for step in (*last.ancestry(), *last.downloads)
        }

    def _needed(self) -> list[Step]:
        asked = (self.plans[experiment].steps[name] for experiment, name in self._targets)
        return [step for last in asked for step in last.ancestry()]

    def _parse(self, target: str) -> list[tuple[str, str]]:
        """The experiments and steps of a stage's name or a published file."""
        if target in STAGES:
            return [(self.settings.experiment, STAGES[target][-1])]
        results = self.settings.results_dir
        if not Path(target).is_relative_to(results):
            if "results" in Path(target).parts:
                raise CvlnmError(f"{target} does not start with results_dir. Ask for {results}/...")
            return []
        experiment, *rest = Path(target).relative_to(results).parts or ["store"]
        if experiment == "store":
            return []
        self._check_experiment(experiment)
        if rest == ["test_server.zip"]:
            return [(experiment, f"{part}/captions") for part in SERVER_SETS]
        view = "".join(f"{part}/" for part in ("xe", "val") if part in rest)
        return [(experiment, view + ("diagnostics" if "diagnostics.json" in rest else "scores"))]

    def _check_experiment(self, name: str) -> None:
        if name not in self._experiments:
            raise CvlnmError(
                f"There is no experiment {name!r} in {self._listing}. "
                + suggest(name, self._experiments)
            )

    def _check_one_table_of_downloads(self) -> None:
        for name, settings in self._experiments.items():
            if settings.downloads != self.settings.downloads:
                raise CvlnmError(
                    f"{self._listing}, {name}: its downloads differ from another experiment's. "
                    "All experiments share them, so give them in your config file."
                )

    def _protect(self, inputs: Iterable[Path]) -> None:
        published = [(self.settings.results_dir / name).resolve() for name in self.plans]
        for path in inputs:
            if any(path.resolve().is_relative_to(folder) for folder in published):
                raise CvlnmError(
                    f"{path} lies in an experiment's folder, which a run overwrites. "
                    "Move it, or change results_dir."
                )
