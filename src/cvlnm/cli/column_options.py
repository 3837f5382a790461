"""The flags that name a file's columns, for `cvlnm score` and `cvlnm compare`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from cvlnm.errors import CvlnmError

if TYPE_CHECKING:
    from cvlnm.evaluation.records import ColumnChoice

Column = Annotated[
    list[str] | None,
    typer.Option(help="A column of the references with an unusual name, as in caption=refs."),
]
CaptionsColumn = Annotated[
    list[str] | None,
    typer.Option(help="A column of the scored captions with an unusual name, as in caption=hyp."),
]


def chosen_columns(flag: str, pairs: Sequence[str] | None) -> "ColumnChoice":
    from pydantic import ValidationError

    from cvlnm.evaluation.records import ColumnChoice
    from cvlnm.settings.data import ColumnSettings

    roles = ColumnSettings.model_fields
    chosen = {role: name for role, _, name in (pair.partition("=") for pair in pairs or ())}
    for role in (role for role, name in chosen.items() if not (role in roles and name)):
        raise CvlnmError(f"{flag} {role}: write ROLE=NAME, with one of {', '.join(roles)}.")
    try:
        return ColumnChoice(ColumnSettings.model_validate(chosen), flag)
    except ValidationError as error:
        fault = error.errors()[0]
        raise CvlnmError(f"{flag} {fault['loc'][0]}: {fault['msg']}.") from None
