"""Reads a command line's targets as the steps that they need."""

from pathlib import Path
from typing import NamedTuple

from cvlnm.data.coco import SERVER_SETS
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.experiments import check_alike
from cvlnm.reporting.columns import COLUMNS
from cvlnm.settings.experiments import Catalogue, Run
from cvlnm.settings.messages import suggest
from cvlnm.settings.tables import Table, load_table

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


class Need(NamedTuple):
    run: Run
    step: str


def needs_of(target: str, catalogue: Catalogue) -> list[Need]:
    """Of a stage's name or a published file. Other targets are left to Snakemake."""
    settings = catalogue.common
    if target in STAGES:
        return _checked(catalogue.run(settings.experiment), STAGES[target][-1], catalogue)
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
    return _needs_of_file(path, catalogue)


def table_files(table: Table, validation: bool) -> list[Path]:
    """In the order of `table.folders`, and relative to the results."""
    view = "val" if validation or table.validation_only else ""
    return [Path(folder, view, "metrics.json") for folder in table.folders]


def _needs_of_file(path: Path, catalogue: Catalogue) -> list[Need]:
    name, *rest = path.parts
    folders = [part for part in rest if part.startswith(("point-", "seed-"))]
    run = catalogue.run("/".join([name, *folders]))
    view = "".join(f"{part}/" for part in ("xe", "val") if part in rest)
    if path.stem == "module_entropy":
        _check_controller(run, catalogue)
    match path.name:
        case "test_server.zip":
            steps = [f"{part}/captions" for part in SERVER_SETS]
        case "diagnostics.json":
            steps = [f"{view}diagnostics"]
        case "report.html":
            steps = [f"{view}scores", f"{view}gallery"]
        case "model":
            steps = ["scst"]
        case _:
            steps = [f"{view}scores"]
    return [need for step in steps for need in _checked(run, step, catalogue)]


def _check_controller(run: Run, catalogue: Catalogue) -> None:
    if catalogue.members(run.experiment) or not catalogue.settings(run).model.has_controller:
        raise CvlnmError(f"{run} has no controller of its own. Ask for that of another experiment.")


def _checked(run: Run, step: str, catalogue: Catalogue) -> list[Need]:
    """The need, and the same of each seed where its scores are summed up."""
    sees_test = step.endswith(("scores", "captions", "diagnostics")) and "val/" not in step
    if catalogue.points(run.experiment) and (run.point is None or sees_test):
        raise CvlnmError(
            f"{run.experiment} is a sweep, which reports validation scores only. Ask for "
            f"{catalogue.common.results_dir}/tables/{run.experiment}.md. To test its best point, "
            "give those settings to an experiment, which will reuse the training."
        )
    seeds = catalogue.settings(run).seeds if step.endswith("scores") else ()
    return [Need(run, step), *(Need(run._replace(seed=seed), step) for seed in seeds)]


def _checked_table(name: str, catalogue: Catalogue) -> Table:
    table = load_table(catalogue, name)
    for column in table.columns:
        if column not in COLUMNS:
            raise CvlnmError(f"The table {name} has no column {column}. {suggest(column, COLUMNS)}")
    if table.main not in table.columns:
        raise CvlnmError(f"The table {name} lacks the column {table.main}. Set `main` to another.")
    runs = {folder: catalogue.run(folder.removesuffix("/xe")) for folder in table.folders}
    settings = {folder: catalogue.settings(run) for folder, run in runs.items()}
    for label, row in table.rows.items():
        if row.draft and not settings[row.run].model.deliberate:
            raise CvlnmError(f"The table {name}, {label}: {row.run} has one pass. Remove `draft`.")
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
    return table
