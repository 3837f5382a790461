"""Traces Snakemake's `config` back to its files, so that a fault's message can name its place."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.settings import Settings
from cvlnm.settings.dotted import leaves, merge, nested
from cvlnm.settings.layers import Layer
from cvlnm.settings.messages import LISTS

KEYS = {"base", *LISTS, *Settings.model_fields}


def trace_config(
    config: Mapping[str, Any], workflow: Any, load: Callable[[Path], dict[str, Any]], demo: Path
) -> tuple[Sequence[Path | Layer], dict[str, Any]]:
    """The presets and the overrides that make up `config`. A module may be given only some."""
    flagged, given = workflow.config_settings.configfiles, workflow.config_settings.config
    lines = map(Path, workflow.configfiles[len(flagged) :])
    # A `configfile:` line with none of our keys is for the user's own rules.
    files = {path: load(path) for path in (*lines, *flagged)}
    ours = [path for path, values in files.items() if path in flagged or KEYS & values.keys()]
    if not config and (given or any(files[path] for path in ours)):
        raise CvlnmError("The module of cvlnm gets no settings. Add `config: config` to it.")
    withheld = [path for path in ours if files[path].keys() - config.keys()]
    presets: list[Path | Layer] = [path for path in ours if path not in withheld]
    overrides = {key: value for key, value in given.items() if key in {*config, "redo"}}

    # What none of these explains was set in the Snakefile's Python.
    layers = [*(values for path, values in files.items() if path not in withheld), overrides]
    explained = dict(leaves(reduce(merge, layers)))
    if rest := nested({key: x for key, x in leaves(config) if explained.get(key, ...) != x}):
        if not (presets or rest.keys() & {"base", "data"}):
            presets.append(demo)
        presets.append(Layer("The Snakefile's config", rest))
    return presets, overrides
