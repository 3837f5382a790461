"""Says of published figures which experiment, data and code they come from."""

from typing import Any

from cvlnm.evaluation.experiments import METRICS_FORMAT
from cvlnm.files.private_paths import without_paths
from cvlnm.store.provenance import provenance
from cvlnm.store.step import Step


def labelled(results: dict[str, Any], experiment: str, step: Step) -> dict[str, Any]:
    settings = step.settings
    content = {
        "format": METRICS_FORMAT,
        "experiment": experiment,
        "dataset": settings.dataset,
        "synthetic": settings.demo is not None,
        **({"captions_file": settings.captions.name} if settings.captions else {}),
        **({"trained_model": True} if settings.trained_model else {}),
        **results,
        "provenance": provenance(step),
    }
    return without_paths(content)
