"""The mean and the spread of runs that differ only in their seed."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

GROUPS = ("scores", "draft_scores", "deliberation", "layout")


def over_seeds(seeds: Sequence[int], runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Of every figure that all `runs` have. The deviation is the sample's."""
    figures = {
        group: {
            name: [run[group][name] for run in runs]
            for name in runs[0][group]
            if all(name in run[group] for run in runs)
        }
        for group in GROUPS
        if group in runs[0]
    }
    summaries = {
        kind: {
            group: {name: summarise(values) for name, values in named.items()}
            for group, named in figures.items()
        }
        for kind, summarise in (("mean", fmean), ("deviation", stdev))
    }
    return {"seeds": list(seeds), **summaries}
