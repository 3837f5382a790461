"""Traces Snakemake's `config` back to its files, so that a fault's message can name its place."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from cvlnm.errors import CvlnmError
from cvlnm.settings import Settings
from cvlnm.settings.dotted import leaves, merge, nested
from cvlnm.settings.layers import Layer
from cvlnm.settings.messages import LISTS

KEYS = {"base", *LISTS, *Settings.model_fields}


class ConfigOrigins(NamedTuple):
    """Where Snakemake took its `config` from."""

    flagged: Sequence[Path]
    """The files of `--configfile`."""
    files: Mapping[Path, dict[str, Any]]
    """The content of those of `configfile:` lines, and then of the flagged ones."""
    given: Mapping[str, Any]
    """The values of `--config`."""


def trace_config(
    config: Mapping[str, Any], origins: ConfigOrigins, demo: Path
) -> tuple[Sequence[Path | Layer], dict[str, Any]]:
    """Return the presets and the overrides that make up `config`. A module may get only some."""
    flagged, files, given = origins
    # A `configfile:` line with none of our keys is for the user's own rules.
    ours = [path for path, values in files.items() if path in flagged or KEYS & values.keys()]
    if not config and (given or any(files[path] for path in ours)):
        raise CvlnmError("The module of cvlnm gets no settings. Add `config: config` to it.")
    withheld = [path for path in ours if files[path].keys() - config.keys()]
    presets: list[Path | Layer] = [path for path in ours if path not in withheld]
    overrides = {
        key: value for key, value in given.items() if key in {*config, "redo", "edited_source"}
    }

    # What none of these explains was set in the Snakefile's Python.
    layers = [*(values for path, values in files.items() if path not in withheld), overrides]
    explained = dict(leaves(reduce(merge, layers)))
    if rest := nested({key: x for key, x in leaves(config) if explained.get(key, ...) != x}):
        if not (presets or rest.keys() & {"base", "data"}):
            presets.append(demo)
        presets.append(Layer("The Snakefile's config", rest))
    return presets, overrides
