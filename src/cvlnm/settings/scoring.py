"""Settings of the metrics."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from cvlnm.settings.section import OneNeedsNoBrackets, Section


class ScoringSettings(Section):
    """The metrics."""

    tokenizer: Literal["ptb", "simple", "unicode", "characters"] = "ptb"
    """`ptb`, which needs Java, is the standard for English. Other languages have `unicode`."""
    meteor: bool = True
    """Compute METEOR, which needs Java and 2 GB of memory."""
    spice_shards: PositiveInt = 1
    """The jobs that share the work of SPICE. Their number changes no score."""
    metrics: Annotated[tuple[str, ...], OneNeedsNoBrackets] = ()
    """Any of `CLIPScore`, `BERTScore` (either with `@MODEL`), `diversity` and `file:function`."""
    samples: int = Field(default=5, ge=2)
    """The captions of each photo whose diversity is measured, unless `samples.count` is given."""
    ratings: Path | None = None
    """For the target `agreement`: people's ratings of captions, relative to `data_dir`."""
