"""The tables that the commands print. Scores are multiplied by 100, as in the papers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate
from tqdm import tqdm

from cvlnm.evaluation.agreement import agreement_table
from cvlnm.evaluation.bootstrap import CONFIDENCE
from cvlnm.evaluation.comparison import Comparison
from cvlnm.reporting.tally import Tally
from cvlnm.settings.dotted import leaves
from cvlnm.store.inventory import Stored


def agreement_report(summary: Mapping[str, Any]) -> str:
    return "\n".join([agreement_table(summary), *_skipped(summary["skipped"])])


def score_table(summary: Mapping[str, Any]) -> str:
    scores, drafts = summary["scores"], summary.get("draft_scores")
    rows = [["x 100", "Final", "Draft"] if drafts else ["Metric", "x 100"]]
    for metric in scores:
        cells = [f"{100 * of[metric]:.1f}" if metric in of else "" for of in (scores, drafts) if of]
        rows.append([metric, *cells])
    lines = _aligned(rows)
    if effect := summary.get("deliberation"):
        shares = ", ".join(f"{verb} {share:.1%}" for verb, share in effect.items())
        lines.append(f"Deliberation {shares} of the drafts.")
    lines += [f"{name}: {count:,} in number" for name, count in summary.get("counts", {}).items()]
    lines += _notes(summary.get("sources", {}), "{metrics}: with {note}")
    return "\n".join(lines + _skipped(summary["skipped"]))


def comparison_table(comparison: Comparison) -> str:
    rows = [["x 100", "A", "B", "B - A", f"{CONFIDENCE:.0%} interval", ""]]
    for metric, score in comparison.scores.items():
        low, high = score.interval
        rows.append(
            [
                metric,
                f"{100 * score.a:.2f}",
                f"{100 * score.b:.2f}",
                f"{100 * score.difference:+.2f}",
                f"{100 * low:+.2f} to {100 * high:+.2f}",
                "*" if low > 0 or high < 0 else "",
            ]
        )
    data = f"{comparison.dataset} (synthetic)" if comparison.synthetic else comparison.dataset
    lines = [
        f"A: {comparison.a}",
        f"B: {comparison.b}",
        f"{data}, {comparison.split}, {comparison.images} images",
        *(
            f"{folder} has several seeds. This is seed {seed}; for another, give {folder}/seed-N."
            for folder, seed in comparison.seeds.items()
        ),
        "",
        *_aligned(rows),
        "",
        "* The interval excludes zero. It reflects the choice of images, not of training seeds.",
    ]
    return "\n".join(lines + _skipped(comparison.skipped))


def tally_table(tally: Tally) -> str:
    rule = (
        f"Shares of images; a caption wins with {tally.votes_to_win} of {tally.raters} votes."
        if tally.votes_to_win
        else "Shares of all votes."
    )
    rows = [["A", "B", "Criterion", "A better", "B better", "Tie", "(identical)"]]
    for result in tally.results:
        shares = result.a_better, result.b_better, result.tie, result.identical
        rows.append([result.a, result.b, result.criterion, *(f"{share:.1%}" for share in shares)])
    heading = f"Raters: {tally.raters}. Images: {tally.images}. {rule}"
    note = "Tie includes (identical): the pairs of identical captions, which no rater saw."
    return "\n".join([heading, note, "", *_aligned(rows, text_columns=3)])


def store_table(stored: Sequence[Stored]) -> str:
    """List the store's folders. Users and settings can be long, so they go under their row."""
    rows = [[item.id, item.dataset or "", item.state, _size(item.bytes)] for item in stored]
    header, *heads = _aligned([["Id", "Data set", "State", "Size"], *rows], text_columns=3)
    lines = [header] if stored else []
    for head, item in zip(heads, stored, strict=True):
        lines += [head, f"    used by: {', '.join(item.used_by) or 'nothing'}"]
        if item.settings:
            lines.append(f"    {' '.join(f'{k}={value}' for k, value in leaves(item.settings))}")
    total = _size(sum(item.bytes for item in stored))
    return "\n".join([*lines, f"Folders: {len(stored)}, with {total} in all."])


def _size(count: int) -> str:
    return tqdm.format_sizeof(count, "B")


def _skipped(reasons: Mapping[str, str]) -> list[str]:
    return _notes(reasons, "{metrics}: skipped. {note}")


def _notes(notes: Mapping[str, str], layout: str) -> list[str]:
    """Return one line for all the metrics that share a note."""
    sharing = defaultdict(list)
    for metric, note in notes.items():
        sharing[note].append(metric)
    return [layout.format(metrics=", ".join(names), note=note) for note, names in sharing.items()]


def _aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> list[str]:
    sides = ["left" if column < text_columns else "right" for column in range(len(rows[0]))]
    return tabulate(rows, tablefmt="plain", disable_numparse=True, colalign=sides).splitlines()
