"""Shows progress as a bar on a terminal, and as a line now and then in a log."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LINE_SECONDS = 60
LINE = "{desc}: {n_fmt}/{total_fmt} [{elapsed}<{remaining}, {rate_fmt}{postfix}]"


class _Lines:
    """A file for tqdm, which makes a line of each update and drops what only moves the cursor."""

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)


def progress(items: Iterable | None, title: str, total: int | None = None, **options: Any) -> tqdm:
    """Return a tqdm with these options. Work that ends before its first line leaves none."""
    options["mininterval"] = 1
    if not sys.stderr.isatty():
        options |= dict.fromkeys(("delay", "mininterval", "maxinterval"), LINE_SECONDS)
        options |= {"file": _Lines(), "bar_format": LINE, "position": 0}
    return tqdm(items, title, total, **options)


def hide_library_bars() -> None:
    """Turn off the bars of huggingface_hub and transformers, unless a terminal shows them."""
    if sys.stderr.isatty():
        return
    # They read this when they are imported, which takes seconds and may never be needed.
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    if "huggingface_hub" in sys.modules:
        from huggingface_hub.utils import disable_progress_bars

        disable_progress_bars()
    if transformers := sys.modules.get("transformers"):
        transformers.logging.disable_progress_bar()
