"""The mean and the spread of runs that differ only in their seed."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from cvlnm.evaluation.experiments import Figures


def over_seeds(seeds: Sequence[int], runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the mean and the sample deviation of every figure that all `runs` have."""

    def figures(statistic: Callable[[list[float]], float]) -> dict[str, dict[str, float]]:
        return {
            group: {
                name: statistic([run[group][name] for run in runs])
                for name in runs[0][group]
                if all(name in run[group] for run in runs)
            }
            for group in Figures.model_fields
            if group in runs[0]
        }

    return {"seeds": list(seeds), "mean": figures(fmean), "deviation": figures(stdev)}
