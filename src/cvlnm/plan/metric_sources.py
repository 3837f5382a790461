"""Finds the files that metrics read, for the stages that score, reward or check them."""

from collections.abc import Sequence
from dataclasses import replace

from cvlnm.evaluation.measures import Metric
from cvlnm.evaluation.own_metrics import OWN_NAME, source_files
from cvlnm.plan.inputs import inputs_of
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources
from cvlnm.store.sources import absent, user_file

_FILES = ("word_vectors", "stop_words", "synonyms")


def optional_files(plan: Plan) -> Sources:
    """A missing file is no fault: its metric is skipped, and scored once the file is there."""
    return {name: replace(source, fault="") for name, source in _files(plan).items()}


def sources_of(plan: Plan, metrics: Sequence[Metric]) -> Sources:
    """Return all that these metrics need: photos, files, models in folders and the user's code."""
    inputs, needs = inputs_of(plan), {need for metric in metrics for need in metric.needs}
    sources = inputs.photos() if "images" in needs else {}
    for need in sorted(needs & {*_FILES, "instances", "corenlp"}):
        given = {name: x for name, x in _files(plan).items() if name.startswith(need)}
        sources |= given or {need: absent(f"data.{need}", None, "file")}
    for metric in metrics:
        if metric.model:
            heading = next(iter(metric.headings))
            sources |= inputs.pretrained(f"model {metric.model}", heading, metric.model)
        if OWN_NAME.fullmatch(name := metric.on_request):
            files = source_files(name).items()
            sources |= {f"{name} {key}": user_file(name, file) for key, file in files}
    return sources


def _files(plan: Plan) -> Sources:
    inputs, data = inputs_of(plan), plan.settings.data
    files = {name: (name, getattr(data, name)) for name in _FILES}
    files |= {f"instances {n}": ("instances", path) for n, path in enumerate(data.instances)}
    sources = {
        name: inputs.named_file(f"data.{key}", path) for name, (key, path) in files.items() if path
    }
    if data.corenlp:
        sources["corenlp"] = inputs.named_folder("data.corenlp", data.corenlp)
    return sources
