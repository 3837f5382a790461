"""Reads a command's targets as the steps that they need."""

from pathlib import Path
from typing import NamedTuple

from cvlnm.data.coco import SERVER_SETS
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.experiments import check_alike
from cvlnm.reporting.columns import COLUMNS
from cvlnm.settings import Settings
from cvlnm.settings.experiments import Catalogue, Run
from cvlnm.settings.messages import suggest
from cvlnm.settings.start import ENSEMBLE
from cvlnm.settings.tables import Table, load_table
from cvlnm.stages import TARGETS

SCORE_FILES = ("metrics.json", "captions.json", "references.json", "image_scores.json")
PUBLISHED = {
    **dict.fromkeys(SCORE_FILES, ("{view}scores",)),
    **dict.fromkeys(["module_entropy.png", "module_entropy.csv"], ("{view}captions",)),
    "samples.json": ("{view}samples",),
    "diagnostics.json": ("{view}diagnostics",),
    "report.html": ("{view}gallery",),
    "model": ("scst",),
    "test_server.zip": tuple(f"{part}/captions" for part in SERVER_SETS),
}
"""An experiment's files, and the addresses of the steps that they are made from."""


class Need(NamedTuple):
    run: Run
    address: str


def needs_of(target: str, catalogue: Catalogue) -> list[Need]:
    """Of a stage's name or a published file. Other targets are left to Snakemake."""
    settings = catalogue.common
    if target in TARGETS:
        run = catalogue.run(settings.experiment)
        return [need for name in TARGETS[target] for need in _checked(run, name, catalogue)]
    results = settings.results_dir
    if not Path(target).is_relative_to(results):
        if "results" in Path(target).parts:
            raise CvlnmError(f"{target} does not start with results_dir. Ask for {results}/...")
        return []
    path = Path(target).relative_to(results)
    match path.parts:
        case () | ("store", *_):
            return []
        case ("tables", *_):
            table = _checked_table(path.stem, catalogue)
            files = table_files(table, validation=path.parent.name == "val")
            return [need for file in files for need in needs_of(str(results / file), catalogue)]
    name, *rest = path.parts
    run = catalogue.run("/".join([name, *(x for x in rest if x.startswith(("point-", "seed-")))]))
    if path.stem == "module_entropy" and not _has_controller(run, catalogue):
        raise CvlnmError(f"{run} has no controller of its own. Ask for that of another experiment.")
    view = "".join(f"{part}/" for part in ("xe", "val") if part in rest)
    _check_without_training(run, view, path.name, catalogue.settings(run))
    addresses = (address.format(view=view) for address in PUBLISHED.get(path.name, ()))
    needs = [need for address in addresses for need in _checked(run, address, catalogue)]
    if path.name == "model":
        needs += [Need(each, "learning") for each in checked_runs(run, catalogue)]
    if path.name == "report.html":
        others = compared_files(run, view, catalogue)
        _alike_settings([str(run), *others], catalogue)
        needs += [need for file in others.values() for need in needs_of(str(file), catalogue)]
    return needs


def checked_runs(run: Run, catalogue: Catalogue) -> list[Run]:
    """Return the runs that must show that they have learnt before this one's model is published."""
    if catalogue.settings(run).smoke_test:
        return []
    return list(catalogue.members(run.experiment)) or [run]


def compared_files(run: Run, view: str, catalogue: Catalogue) -> dict[str, Path]:
    """The scores that a report shows beside its own, under the names of their runs."""
    results, split = catalogue.common.results_dir, view.removeprefix("xe/")
    folders = [x for x in catalogue.compared(run) if Path(x, split) != Path(str(run), view)]
    return {folder: results / folder / split / "metrics.json" for folder in folders}


def table_files(table: Table, validation: bool) -> list[Path]:
    """In the order of `table.folders`, and relative to the results."""
    view = "val" if validation or table.validation_only else ""
    return [Path(folder, view, "metrics.json") for folder in table.folders]


def _has_controller(run: Run, catalogue: Catalogue) -> bool:
    settings = catalogue.settings(run)
    folder = settings.trained_model
    is_ensemble = catalogue.members(run.experiment) or (folder and (folder / ENSEMBLE).exists())
    return settings.model.has_controller and not (is_ensemble or settings.captions)


def _check_without_training(run: Run, view: str, file: str, settings: Settings) -> None:
    lacking = ["model", "diagnostics.json"]
    lacking += ["test_server.zip", "samples.json"] * bool(settings.captions)
    if not settings.trains and (view.startswith("xe") or file in lacking or run.seed is not None):
        raise CvlnmError(
            f"{run.experiment} scores {settings.captions or settings.trained_model} and trains "
            f"nothing, so there is no {run}/{view}{file}. "
            f"Ask for {settings.results_dir / run.experiment / 'metrics.json'}."
        )


def _checked(run: Run, address: str, catalogue: Catalogue) -> list[Need]:
    """The need, and the same of each seed where its scores are summed up."""
    evaluates = address.endswith(("scores", "captions", "samples", "diagnostics", "gallery"))
    sees_test = evaluates and "val/" not in address
    if catalogue.points(run.experiment) and (run.point is None or sees_test):
        raise CvlnmError(
            f"{run.experiment} is a sweep, which reports validation scores only. Ask for "
            f"{catalogue.common.results_dir}/tables/{run.experiment}.md. To test its best point, "
            "give those settings to an experiment, which will reuse the training."
        )
    seeds = catalogue.settings(run).seeds if address.endswith("scores") else ()
    return [Need(run._replace(seed=seed), address) for seed in (run.seed, *seeds)]


def _checked_table(name: str, catalogue: Catalogue) -> Table:
    table = load_table(catalogue, name)
    for column in table.columns:
        if column not in COLUMNS:
            raise CvlnmError(f"The table {name} has no column {column}. {suggest(column, COLUMNS)}")
    if table.main not in table.columns:
        raise CvlnmError(f"The table {name} lacks the column {table.main}. Set `main` to another.")
    settings = _alike_settings(table.folders, catalogue)
    for label, row in table.rows.items():
        if row.draft and (settings[row.run].captions or not settings[row.run].model.deliberate):
            raise CvlnmError(f"The table {name}, {label}: {row.run} has one pass. Remove `draft`.")
    return table


def _alike_settings(folders: list[str], catalogue: Catalogue) -> dict[str, Settings]:
    """Refuses runs whose scores cannot stand side by side."""
    runs = {folder: catalogue.run(folder.removesuffix("/xe")) for folder in folders}
    settings = {folder: catalogue.settings(run) for folder, run in runs.items()}
    check_alike(
        {
            folder: {
                "data set": s.dataset,
                "split": s.corpus.split,
                "tokenizer": s.scoring.tokenizer,
            }
            for folder, s in settings.items()
        }
    )
    return settings
