"""An experiment's report: one HTML file that needs nothing else."""

from collections.abc import Mapping, Sequence
from typing import Any

from cvlnm.language.modules import ALL_MODULES
from cvlnm.reporting.columns import COLUMNS
from cvlnm.reporting.curves import training_curves
from cvlnm.reporting.pages import TEMPLATES

MAX_BYTES = 20_000_000


def render_report(
    metrics: Mapping[str, Any],
    trainings: Mapping[str, Mapping[str, Any]],
    cards: Sequence[Mapping[str, Any]],
) -> str:
    """Where photos or captions are unusually large, the sample shrinks."""
    training = {"curves": training_curves(trainings), "kept": _kept(trainings)} if trainings else {}
    cards = sorted(cards, key=lambda card: card["group"] != "sample")
    while len((page := _render(metrics, training, cards)).encode()) >= MAX_BYTES and cards:
        cards = cards[1 + len(cards) // 8 :]
    return page


def _kept(trainings: Mapping[str, Mapping[str, Any]]) -> str:
    """Epoch 0 is a stage's start, which is the best epoch of the stage before."""
    best = [(stage, record["best_epoch"]) for stage, record in trainings.items()]
    return [f"{stage} epoch {epoch}" for stage, epoch in best if epoch][-1]


def _render(
    metrics: Mapping[str, Any], training: Mapping[str, str], cards: Sequence[Mapping[str, Any]]
) -> str:
    passes = {"Final captions": metrics["scores"], "Drafts": metrics.get("draft_scores")}
    if spread := metrics.get("over_seeds"):
        passes[f"Mean of {len(spread['seeds'])} seeds"] = spread["mean"]["scores"]
        passes["Their deviation"] = spread["deviation"]["scores"]
    used = {word["module"] for card in cards for word in card["draft"]}
    return TEMPLATES.get_template("report.html").render(
        metrics=metrics,
        columns={name: COLUMNS.get(name, name) for name in metrics["scores"]},
        passes={title: scores for title, scores in passes.items() if scores},
        curves=training.get("curves"),
        kept=training.get("kept"),
        modules=[module for module in ALL_MODULES if module in used],
        cards=cards,
    )
