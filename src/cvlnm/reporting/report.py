"""An experiment's report: one HTML file that needs nothing else."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from cvlnm.evaluation.caption_files import FINAL, read_passes
from cvlnm.evaluation.comparison import Comparison, Side, cider_by_image, compare_experiments
from cvlnm.evaluation.experiments import Experiment
from cvlnm.files.private_paths import without_paths
from cvlnm.language.modules import ALL_MODULES
from cvlnm.reporting.columns import COLUMNS, LOWER_IS_BETTER, RECALL_MEANING, recalls_among
from cvlnm.reporting.curves import kept_epoch, training_curves
from cvlnm.reporting.pages import TEMPLATES

MAX_BYTES = 20_000_000


class OtherSystem(NamedTuple):
    """The report shows this run beside its own."""

    name: str
    comparison: Comparison
    """The report's own run is `b` in this comparison."""
    captions: Mapping[str, str]
    ciders: Mapping[str, float]

    @classmethod
    def read(cls, name: str, folder: Path, own: Path) -> Self:
        final = read_passes(folder / "captions.json")[FINAL]
        captions = {str(image): caption for image, caption in final.items()}  # As a card's id is.
        ciders = cider_by_image(Side.of(Experiment.read(folder)).scores)
        return cls(name, compare_experiments(folder, own), captions, ciders)


def render_report(
    metrics: Mapping[str, Any],
    trainings: Mapping[str, Mapping[str, Any]],
    cards: Sequence[Mapping[str, Any]],
    others: Sequence[OtherSystem] = (),
) -> str:
    """Return the report's HTML. Its sample of photos shrinks until it fits in MAX_BYTES."""
    trainings = {stage: own for stage, own in trainings.items() if any(own["validation"])}
    training = {"curves": training_curves(trainings)} if trainings else {}
    if kept := kept_epoch(trainings):
        training["kept"] = f"{kept[0]} epoch {kept[1]}"
    cards = sorted(cards, key=lambda card: card["group"] != "sample")
    while len((page := _render(metrics, training, cards, others)).encode()) >= MAX_BYTES and cards:
        cards = cards[1 + len(cards) // 8 :]
    return page


def _render(
    metrics: Mapping[str, Any],
    training: Mapping[str, str],
    cards: Sequence[Mapping[str, Any]],
    others: Sequence[OtherSystem],
) -> str:
    passes = {"Final captions": metrics["scores"], "Drafts": metrics.get("draft_scores")}
    if spread := metrics.get("over_seeds"):
        passes = {f"{title}, seed {spread['seeds'][0]}": own for title, own in passes.items()}
        passes[f"Final captions, mean of {len(spread['seeds'])} seeds"] = spread["mean"]["scores"]
        passes["Standard deviation"] = spread["deviation"]["scores"]
    used = {word["module"] for card in cards for word in card["draft"]}
    return TEMPLATES.get_template("report.html").render(
        metrics=metrics,
        columns={name: COLUMNS.get(name, name) for name in metrics["scores"]},
        recalls=recalls_among(metrics["scores"]),
        recall_meaning=RECALL_MEANING,
        lower_is_better=LOWER_IS_BETTER,
        passes={title: scores for title, scores in passes.items() if scores},
        curves=training.get("curves"),
        kept=training.get("kept"),
        modules=[module for module in ALL_MODULES if module in used],
        cards=cards,
        others=others,
        without_paths=without_paths,  # A caption file may name its photos by their whole paths.
    )
