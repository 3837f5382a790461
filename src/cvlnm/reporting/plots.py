"""The PNG files: a table's main column, and Figures 6 and 8 of the CVLNM paper."""

from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from cvlnm.files.atomic import replacing
from cvlnm.reporting.columns import COLUMNS
from cvlnm.reporting.tables import Results
from cvlnm.reporting.tally import Tally

NAMED_WORDS = 50
plain_text = rc_context({"text.parse_math": False})


@plain_text
def plot_table(results: Results, path: Path) -> None:
    """Draw the main column. Published figures share its axis only if they share its data."""
    main = results.table.main
    published = results.published[main] if results.is_like_published else results.means[main][:0]
    labels = [x for x in results.table.rows if x in results.means.index or x in published.index]
    means, places = results.means[main].reindex(labels), range(len(labels))
    figure = Figure((8, 1.6 + 0.3 * len(means)), layout="constrained")
    axes = figure.subplots()
    spreads = results.deviations[main].reindex(labels).fillna(0)
    axes.errorbar(means, places, xerr=spreads, fmt="o", label="Measured here")
    if published.notna().any():
        axes.plot(published, places, "x", color="grey", label="Published, not measured here")
        figure.legend(loc="outside lower center", ncols=2)
    axes.set_yticks(places, means.index)
    axes.set(xlabel=f"{COLUMNS[main]} on {results.data}", ylim=(len(means) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    figure.suptitle(results.table.title)
    save(figure, path)


@plain_text
def plot_words(words: pd.DataFrame, title: str, path: Path) -> None:
    """Draw a bar for every word, in order of entropy, and name as many as can be read."""
    words = words.sort_values("entropy")
    figure, places = Figure((12, 7), layout="constrained"), range(len(words))
    named = slice(None, None, 1 + len(words) // NAMED_WORDS)
    labels = {"entropy": "Mean entropy of the weights (nats)", "top_weight": "Mean top weight"}
    for axes, (column, label) in zip(figure.subplots(2), labels.items(), strict=True):
        axes.bar(places, words[column])
        axes.set_xticks(places[named], words["word"].iloc[named], rotation=90)
        axes.set(ylabel=label, xmargin=0.01)
    figure.suptitle(title)
    save(figure, path)


@plain_text
def plot_tally(tally: Tally, path: Path) -> None:
    """Draw a pie for each pair of systems, in a row for each criterion."""
    rows = len({result.criterion for result in tally.results})
    columns = len(tally.results) // rows
    figure = Figure((4.5 * columns, 4 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes, result in zip(grid.T.flat, tally.results, strict=True):
        wedges = axes.pie(
            [result.a_better, result.b_better, result.tie],
            colors=["tab:blue", "tab:orange", "lightgrey"],
            autopct=lambda share: f"{share:.0f}%" if share else "",
        )[0]
        identical = f" ({result.identical:.0%} of pairs are identical)" if result.identical else ""
        labels = [result.a, result.b, f"tie{identical}"]
        axes.legend(wedges, labels, loc="upper center", bbox_to_anchor=(0.5, 0))
        axes.set_title(result.criterion)
    save(figure, path, Software="cvlnm study")


def save(figure: Figure, path: Path, **metadata: str) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, format="png", dpi=120, metadata=metadata)
