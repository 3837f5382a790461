"""Settings of the metrics."""

from typing import Literal

from cvlnm.settings.section import Section


class ScoringSettings(Section):
    """The COCO metrics."""

    tokenizer: Literal["ptb", "simple"] = "ptb"
    """`ptb` is the standard and needs Java. `simple` takes runs of letters and digits."""
    meteor: bool = True
    """Compute METEOR, which needs Java and 2 GB of memory."""
