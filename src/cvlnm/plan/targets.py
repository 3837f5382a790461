"""Reads a command's targets as the steps that they need."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cvlnm.data.coco import SERVER_SETS
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.experiments import check_alike
from cvlnm.plan.stages import TARGETS
from cvlnm.reporting.columns import COLUMNS
from cvlnm.settings import Settings
from cvlnm.settings.experiments import RUN_SUFFIX, Catalogue, Run
from cvlnm.settings.messages import suggest
from cvlnm.settings.start import ENSEMBLE
from cvlnm.settings.tables import Table, load_table, table_names

SCORE_FILES = ("metrics.json", "captions.json", "references.json", "image_scores.json")
PUBLISHED = {
    **dict.fromkeys(SCORE_FILES, ("{view}scores",)),
    **dict.fromkeys(["module_entropy.png", "module_entropy.csv"], ("{view}captions",)),
    "samples.json": ("{view}samples",),
    "diagnostics.json": ("{view}diagnostics",),
    "report.html": ("{view}gallery",),
    "model": ("scst",),
    "all_captions.csv": ("blank/captions",),
    "test_server.zip": tuple(f"{part}/captions" for part in SERVER_SETS),
}
"""An experiment's files, and the addresses of the steps that they are made from."""
VIEWS = "|val/|xe/|xe/val/"


class Need(NamedTuple):
    run: Run
    address: str


def experiment_pattern(catalogue: Catalogue) -> str:
    return f"(?:{'|'.join(map(re.escape, catalogue.entries))}){RUN_SUFFIX}"


def table_pattern(catalogue: Catalogue) -> str:
    return "|".join(map(re.escape, table_names(catalogue)))


def is_published(target: str, catalogue: Catalogue) -> bool:
    """Tell whether one of cvlnm's rules makes this file."""
    files = f"{experiment_pattern(catalogue)}/(?:{VIEWS})(?:{'|'.join(map(re.escape, PUBLISHED))})"
    tables = rf"tables/(?:val/)?(?:{table_pattern(catalogue)})\.(?:md|csv|tex|png)"
    path, results = Path(target), catalogue.common.results_dir
    return path.is_relative_to(results) and bool(
        re.fullmatch(f"{files}|{tables}", path.relative_to(results).as_posix())
    )


def brought_with(file: Path, catalogue: Catalogue) -> Iterator[Path]:
    """Yield a target, and all other published files that its rule asks for."""
    results, others = catalogue.common.results_dir, []
    yield file
    if str(file) in TARGETS:
        others = [results / catalogue.common.experiment / "metrics.json"] * (str(file) == "scores")
    elif _in_results(file, catalogue).parts[0] == "tables":
        table = _checked_table(file.stem, catalogue)
        others = [results / x for x in table_files(table, file.parent.name == "val")]
    else:
        run, view = _run_and_view(file, catalogue)
        if file.name in SCORE_FILES:
            settings = catalogue.settings(run)
            others = [results / f"{run}/seed-{seed}/{view}metrics.json" for seed in settings.seeds]
            others += [file.with_name("model")] * (settings.trains and not view)
        elif file.name == "all_captions.csv":
            others = [file.with_name("model")] * catalogue.settings(run).trains
        elif file.name == "report.html":
            compared = compared_files(run, view, catalogue)
            _alike_settings([str(run), *compared], catalogue)
            others = [file.with_name("metrics.json"), *compared.values()]
    for other in others:
        yield from brought_with(other, catalogue)


def needs_of(target: str, catalogue: Catalogue) -> list[Need]:
    """Return the steps that a stage's name or a published file is made from."""
    if target in TARGETS:
        run = catalogue.run(catalogue.common.experiment)
        return [need for name in TARGETS[target] for need in _checked(run, name, catalogue)]
    if _in_results(file := Path(target), catalogue).parts[0] == "tables":
        return []
    run, view = _run_and_view(file, catalogue)
    if file.stem == "module_entropy" and not _has_controller(run, catalogue):
        raise CvlnmError(f"{run} has no controller of its own. Ask for that of another experiment.")
    _check_without_training(run, view, file.name, catalogue.settings(run))
    addresses = (address.format(view=view) for address in PUBLISHED[file.name])
    needs = [need for address in addresses for need in _checked(run, address, catalogue)]
    if file.name == "model":
        needs += [Need(each, "learning") for each in checked_runs(run, catalogue)]
        needs += [Need(run, "caption_memory")] * catalogue.settings(run).memorises_captions
    return needs


def _in_results(file: Path, catalogue: Catalogue) -> Path:
    if not file.is_relative_to(results := catalogue.common.results_dir):
        raise CvlnmError(f"{file} does not start with results_dir. Ask for {results}/...")
    return file.relative_to(results)


def _run_and_view(file: Path, catalogue: Catalogue) -> tuple[Run, str]:
    name, *rest = _in_results(file, catalogue).parts
    run = catalogue.run("/".join([name, *(x for x in rest if x.startswith(("point-", "seed-")))]))
    return run, "".join(f"{part}/" for part in ("xe", "val") if part in rest)


def checked_runs(run: Run, catalogue: Catalogue) -> list[Run]:
    """Return the runs that must show that they have learnt before this one's model is published."""
    if catalogue.settings(run).smoke_test:
        return []
    return list(catalogue.members(run.experiment)) or [run]


def compared_files(run: Run, view: str, catalogue: Catalogue) -> dict[str, Path]:
    """Return the scores that a report shows beside its own, under the names of their runs."""
    results, split = catalogue.common.results_dir, view.removeprefix("xe/")
    folders = [x for x in catalogue.compared(run) if Path(x, split) != Path(str(run), view)]
    return {folder: results / folder / split / "metrics.json" for folder in folders}


def table_files(table: Table, validation: bool) -> list[Path]:
    """Return each row's scores, in the order of `table.folders` and relative to the results."""
    view = "val" if validation or table.validation_only else ""
    return [Path(folder, view, "metrics.json") for folder in table.folders]


def _has_controller(run: Run, catalogue: Catalogue) -> bool:
    settings = catalogue.settings(run)
    folder = settings.trained_model
    is_ensemble = catalogue.members(run.experiment) or (folder and (folder / ENSEMBLE).exists())
    return settings.model.has_controller and not (is_ensemble or settings.captions)


def _check_without_training(run: Run, view: str, file: str, settings: Settings) -> None:
    lacking = ["model", "diagnostics.json"]
    lacking += ["test_server.zip", "samples.json", "all_captions.csv"] * bool(settings.captions)
    if not settings.trains and (view.startswith("xe") or file in lacking or run.seed is not None):
        raise CvlnmError(
            f"{run.experiment} scores {settings.captions or settings.trained_model} and trains "
            f"nothing, so there is no {run}/{view}{file}. "
            f"Ask for {settings.results_dir / run.experiment / 'metrics.json'}."
        )


def _checked(run: Run, address: str, catalogue: Catalogue) -> list[Need]:
    """Return the need, and the same of each seed where its scores are summed up."""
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
    for column in table.named_columns:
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
    """Refuse runs whose scores cannot stand side by side."""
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
