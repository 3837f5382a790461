"""What a table holds: the entries of `config/tables.yaml`, and one for each sweep."""

import re
from typing import Any, Self

from pydantic import Field, FiniteFloat, ValidationError, field_validator, model_validator

from cvlnm.errors import CvlnmError
from cvlnm.settings.experiments import NAME, Catalogue, Run
from cvlnm.settings.messages import suggest
from cvlnm.settings.section import Section

USUAL_COLUMNS = ("Bleu_4", "METEOR", "ROUGE_L", "CIDEr")


class Row(Section):
    run: str = ""
    """Its folder in the results, which may end in /xe. A row without one only quotes a paper."""
    draft: bool = False
    """Show the drafts' scores."""
    against: str | None = None
    """Another folder, from whose final score in the main column the difference is shown."""
    published: dict[str, FiniteFloat] | FiniteFloat | None = None
    """A paper's figures, times 100, by column. A single one is of the main column."""
    source: str = ""
    """The paper that a row without a run quotes."""

    @model_validator(mode="after")
    def _runs_or_quotes(self) -> Self:
        if not self.run and (self.draft or self.against or not (self.published and self.source)):
            raise ValueError("give a run, or else only the published figures and their source")
        return self


class Table(Section):
    title: str = Field(default="", coerce_numbers_to_str=True)
    columns: tuple[str, ...] = Field(default=USUAL_COLUMNS, min_length=1)
    main: str = "CIDEr"
    """The column that is plotted, compared and published."""
    rows: dict[str, Row] = Field(min_length=1)
    validation_only: bool = False
    intervals: bool = False
    """Give each score its own interval over the choice of images."""
    published_on: str = "coco"
    """The `dataset` on whose test split the published figures were measured."""
    source: str = ""
    """Where the published figures were read."""

    @field_validator("rows", mode="before")
    @classmethod
    def _spell_out(cls, rows: Any) -> Any:
        """A row may be just its run, and the rows just a list of runs."""
        if isinstance(rows, list):
            rows = {str(row): row for row in rows}
        if not isinstance(rows, dict):
            return rows
        return {
            str(label): row if isinstance(row, dict | Row) else {"run": str(row)}
            for label, row in rows.items()
        }

    @model_validator(mode="after")
    def _has_a_run(self) -> Self:
        if not self.measured:
            raise ValueError("every row is quoted. Add one with a run")
        return self

    @property
    def measured(self) -> dict[str, Row]:
        return {label: row for label, row in self.rows.items() if row.run}

    @property
    def published(self) -> dict[str, dict[str, float]]:
        """Each row's published figures, by column."""
        given = {label: row.published for label, row in self.rows.items()}
        return {k: {self.main: x} if isinstance(x, float) else x or {} for k, x in given.items()}

    @property
    def named_columns(self) -> list[str]:
        return [*self.columns, *(name for figures in self.published.values() for name in figures)]

    @property
    def folders(self) -> list[str]:
        named = (folder for row in self.rows.values() for folder in (row.run, row.against))
        return list(dict.fromkeys(filter(None, named)))


def table_names(catalogue: Catalogue) -> list[str]:
    return [*catalogue.tables, *filter(catalogue.points, catalogue.entries)]


def load_table(catalogue: Catalogue, name: str) -> Table:
    if name not in (names := table_names(catalogue)):
        raise CvlnmError(f"There is no table or sweep {name!r}. {suggest(name, names)}")
    if name not in catalogue.tables:
        return sweep_table(catalogue, name)
    entry = catalogue.tables[name]
    if not re.fullmatch(NAME, name):
        raise CvlnmError(f"{entry.origin}: this names a file. Use letters, digits and . + - _.")
    try:
        table = Table.model_validate(entry.values)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        said = filter(None, (entry.origin, place, fault["msg"].removeprefix("Value error, ")))
        raise CvlnmError(f"{': '.join(said)}. See tables.yaml.") from error
    for folder in table.folders:
        catalogue.run(folder.removesuffix("/xe"), f"{entry.origin}: ")
    return table if table.title else table.model_copy(update={"title": name})


def sweep_table(catalogue: Catalogue, name: str) -> Table:
    rows = {
        f"{number}: {', '.join(f'{key} = {value}' for key, value in point.items())}": Row(
            run=str(Run(name, number))
        )
        for number, point in enumerate(catalogue.points(name), start=1)
    }
    return Table(title=f"The sweep {name}", rows=rows, validation_only=True)
