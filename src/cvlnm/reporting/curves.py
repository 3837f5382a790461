"""A report's training curves, as one picture."""

from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Each panel's lines: the label, the list in training.json, the key there, and a factor.
PANELS = {
    "Validation CIDEr-D, greedy": [
        ("final", "validation", "CIDEr", 100),
        ("draft", "validation", "draft_CIDEr", 100),
    ],
    "The drafter's cross-entropy": [
        ("validation", "validation", "draft_loss", 1),
        ("training", "training", "draft", 1),
    ],
    "Right module, % of words": [("validation", "validation", "module_accuracy", 100)],
}


def training_curves(stages: Mapping[str, Mapping[str, Any]]) -> str:
    """Return the curves as a data URL. `stages` has each training's record, in their order."""
    draw_curves(stages).savefig(picture := BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(picture.getvalue()).decode()}"


def kept_epoch(stages: Mapping[str, Mapping[str, Any]]) -> tuple[str, int] | None:
    """Return the stage and epoch that gave the model its weights, or None if it kept its start."""
    best = [(stage, own["best_epoch"]) for stage, own in stages.items() if own["best_epoch"]]
    return best[-1] if best else None


def draw_curves(stages: Mapping[str, Mapping[str, Any]]) -> Figure:
    first = next(iter(stages.values()))["validation"][0]
    panels = {title: lines for title, lines in PANELS.items() if lines[0][2] in first}
    kept, marks = kept_epoch(stages), {}
    figure = Figure((4 * len(panels), 3.2), layout="constrained")
    for axes, (title, lines) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        before = 0
        for stage, record in stages.items():
            for colour, (label, part, key, factor) in enumerate(lines):
                values = [factor * epoch[key] for epoch in record.get(part, []) if key in epoch]
                if values and not (stage == "SCST" and part == "training"):  # That is no entropy.
                    epochs = range(before + 1, before + len(values) + 1)
                    is_new = label not in axes.get_legend_handles_labels()[1]
                    axes.plot(epochs, values, f".-C{colour}", label=label if is_new else None)
            if before:
                marks[f"{stage} begins"] = axes.axvline(before + 0.5, color="grey", linestyle=":")
            if kept and kept[0] == stage:
                band = axes.axvline(before + kept[1], color="C2", alpha=0.4, linewidth=5, zorder=1)
                marks[f"kept: {stage} epoch {kept[1]}"] = band
            before += len(record["validation"])
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.legend(marks.values(), marks, loc="outside lower left", ncols=2, frameon=False)
    return figure
