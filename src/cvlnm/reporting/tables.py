"""Sets the scores of several runs side by side, as Markdown, CSV and LaTeX."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import pandas as pd

from cvlnm.evaluation.comparison import change_interval, check_same_references, score_intervals
from cvlnm.evaluation.experiments import Experiment, Metrics, check_alike
from cvlnm.files.cells import for_csv
from cvlnm.reporting.columns import COLUMNS, RECALL_MEANING, recalls_among
from cvlnm.reporting.escaping import for_latex, for_markdown
from cvlnm.settings.tables import Row, Table

MISSING, QUOTED = "n/a", "†"


@dataclass
class Results:
    table: Table
    runs: Mapping[str, Metrics]
    """Each run's metrics are under the folder that the table's rows name."""
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The interval of each row's change is under the row's label."""
    score_intervals: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)
    """The interval of each score is under its row's label and its column."""

    @classmethod
    def of(cls, table: Table, runs: Mapping[str, Experiment]) -> Self:
        results = cls(table, {folder: run.metrics for folder, run in runs.items()})
        check_same_references(list(runs.values()))
        for label, row in table.measured.items():
            if row.against and (
                interval := change_interval(runs[row.run], row.draft, runs[row.against], table.main)
            ):
                results.intervals[label] = 100 * interval[0], 100 * interval[1]
            columns = table.columns if table.intervals else ()
            for column, (low, high) in score_intervals(runs[row.run], row.draft, columns).items():
                results.score_intervals[label, column] = 100 * low, 100 * high
        return results

    def __post_init__(self) -> None:
        check_alike({folder: run.conditions for folder, run in self.runs.items()})

    @cached_property
    def means(self) -> pd.DataFrame:
        """Return each measured row's scores times 100. A run of several seeds gives their mean."""
        return self._frame(deviations=False)

    @cached_property
    def deviations(self) -> pd.DataFrame:
        return self._frame(deviations=True)

    @cached_property
    def published(self) -> pd.DataFrame:
        figures = self.table.published
        return pd.DataFrame([*figures.values()], [*figures], [*self.table.columns], dtype=float)

    @property
    def is_like_published(self) -> bool:
        """Whether the runs were scored as the published figures were."""
        run = next(iter(self.runs.values()))
        return (*run.data, run.tokenizer) == (self.table.published_on, False, "test", "ptb")

    @property
    def data(self) -> str:
        run = next(iter(self.runs.values()))
        kind = " (synthetic)" if run.synthetic else ""
        return f"{run.dataset}{kind}, {run.split} split, {run.images} images"

    def markdown(self) -> str:
        cells = self._cells().map(for_markdown).rename(columns=for_markdown)
        alignment = ["left"] + ["right"] * (len(cells.columns) - 1)
        body = cells.to_markdown(index=False, disable_numparse=True, colalign=alignment)
        notes = "\n".join(f"- {for_markdown(note)}" for note in self._notes())
        return f"# {for_markdown(self.table.title)}\n\n{body}\n\n{notes}\n"

    def latex(self) -> str:
        cells = self._cells().map(for_latex).rename(columns=for_latex)
        caption = for_latex(" ".join([f"{self.table.title}.", *self._notes()]))
        alignment = "l" + "r" * (len(cells.columns) - 1)
        return cells.to_latex(index=False, escape=False, column_format=alignment, caption=caption)

    def csv(self) -> str:
        """Return the table as CSV, unrounded and with published figures in columns of their own."""
        rows, main = self.table.measured, self.table.main
        runs = [self.runs[row.run] for row in rows.values()]
        frame = pd.DataFrame({"run": [row.run for row in rows.values()]}, self.means.index)
        frame["seeds"] = [run.seed_count for run in runs]
        frame = frame.join([self.means, _filled(self.deviations).add_suffix("_sd")])
        if any(row.against for row in rows.values()):
            frame[f"{main}_change"] = list(map(self._change, rows.values()))
        ends = [f"{main}_change_{end}" for end in ("low", "high")]
        if self.intervals:
            frame = frame.join(pd.DataFrame.from_dict(self.intervals, "index", columns=ends))
        for (label, column), interval in self.score_intervals.items():
            frame.loc[label, [f"{column}_low", f"{column}_high"]] = interval
        for key in ("dataset", "synthetic", "split", "images", "tokenizer"):
            frame[key] = getattr(runs[0], key)
        frame = frame.reindex(self.published.index)
        frame.insert(0, "model", frame.index)
        quoted = _filled(self.published).add_suffix(f"_published_on_{self.table.published_on}")
        frame = frame.join([quoted, _filled(self._gaps).add_suffix("_minus_published")])
        if len(rows) < len(frame):
            frame["source"] = [row.source for row in self.table.rows.values()]
        texts = frame.map(lambda x: for_csv(x) if isinstance(x, str) else x)
        return texts.astype({"seeds": "Int64", "images": "Int64"}).to_csv(index=False)

    def _frame(self, deviations: bool) -> pd.DataFrame:
        rows = self.table.measured
        figures = [self.runs[row.run].figures(row.draft, deviations) for row in rows.values()]
        return 100 * pd.DataFrame(figures, [*rows], [*self.table.columns], dtype=float)

    @cached_property
    def _gaps(self) -> pd.DataFrame:
        gaps = (self.means - self.published).reindex(self.published.index)
        return gaps if self.is_like_published else gaps * math.nan

    def _change(self, row: Row) -> float:
        if not row.against:
            return math.nan
        own, other = (
            self.runs[folder].figures(draft).get(self.table.main, math.nan)
            for folder, draft in ((row.run, row.draft), (row.against, False))
        )
        return 100 * (own - other)

    def _cells(self) -> pd.DataFrame:
        rows = self.table.rows
        cells = {"Model": list(rows)}
        for column in self.table.columns:
            cells[COLUMNS[column]] = [self._cell(label, column) for label in rows]
        if any(row.against for row in rows.values()):
            cells[f"Change in {COLUMNS[self.table.main]}"] = [
                rounded(self._change(row)) + bracketed(self.intervals.get(label))
                for label, row in rows.items()
            ]
        if len(self.means) < len(rows):
            cells["Source"] = ["measured here" if x.run else x.source for x in rows.values()]
        return pd.DataFrame(cells)

    def _cell(self, label: str, column: str) -> str:
        published, gap = (x[column][label] for x in (self.published, self._gaps))
        quoted = "" if math.isnan(published) else f"{rounded(published)}{QUOTED}"
        if not self.table.rows[label].run:
            return quoted or "-"
        spread = self.deviations[column][label]
        return (
            rounded(self.means[column][label])
            + ("" if math.isnan(spread) else f" ± {rounded(spread)}")
            + bracketed(self.score_intervals.get((label, column)))
            + (quoted and f" vs {quoted}")
            + ("" if math.isnan(gap) else f" ({gap:+z.1f})")
        )

    def _notes(self) -> list[str]:
        runs = list(self.runs.values())
        notes = [f"Data: {self.data}, {runs[0].tokenizer} tokenizer. Figures are times 100."]
        if recalls := recalls_among(self.table.columns):
            notes.append(f"Under {', '.join(recalls.values())} is the recall: {RECALL_MEANING}.")
        if counts := sorted({run.seed_count for run in runs} - {1}):
            seeds = " or ".join(map(str, counts))
            notes.append(f"A figure with ± is the mean and standard deviation of {seeds} seeds.")
        if self.intervals or self.score_intervals:
            whose = "figure" if self.score_intervals else "change"
            notes.append(f"In brackets is a {whose}'s 95% interval over the choice of images.")
        for label, row in self.table.measured.items():
            if file := self.runs[row.run].captions_file:
                notes.append(f"The captions of {label} were read from {file}, and scored here.")
        if self.published.notna().any(axis=None):
            notes.append(
                f"A figure with {QUOTED} is a paper's own, on the test split of "
                f"{self.table.published_on}, and was not measured here. "
                + (
                    "The difference after it is the measured figure minus the published one."
                    if self.is_like_published
                    else "It cannot be compared with this table's data or tokenizer."
                )
            )
            if self.table.source:
                notes.append(f"The published figures were read in {self.table.source}.")
        for column in self.means.columns[self.means.isna().any()]:
            reasons = (run.skipped[column] for run in runs if column in run.skipped)
            why = next(reasons, "It does not apply to every model.").replace("`", "")
            notes.append(f"{COLUMNS[column]} is {MISSING}. {why}")
        return notes


def _filled(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.dropna(axis=1, how="all")


def bracketed(interval: tuple[float, float] | None) -> str:
    return " ({} to {})".format(*map(rounded, interval)) if interval else ""


def rounded(value: float) -> str:
    return MISSING if math.isnan(value) else f"{value:z.1f}"
