import csv
from io import StringIO

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.comparison import compare_experiments
from cvlnm.evaluation.experiments import Experiment, Metrics
from cvlnm.evaluation.image_scores import join_image_scores
from cvlnm.evaluation.seeds import over_seeds
from cvlnm.files.text import read_json
from cvlnm.reporting.plots import plot_table
from cvlnm.reporting.tables import Results
from cvlnm.settings.tables import Table
from tests.helpers.published import publish

DATA = {"dataset": "pets", "synthetic": True, "split": "val", "images": 7, "tokenizer": "ptb"}
AWKWARD = r"=A1 | <b>x</b> *y* & 5% $\z{$_"


def metrics(cider, **more):
    skipped = {"SPICE": "Give its jars."}
    return Metrics(**{"format": 1, **DATA, "scores": {"CIDEr": cider}, "skipped": skipped, **more})


@pytest.fixture
def results():
    seeds = over_seeds([0, 1, 2], [{"scores": {"CIDEr": x}} for x in (0.4, 0.5, 0.9)])
    rows = {
        "Final": {"run": "a", "against": "b", "published": 129.5},
        "Draft": {"run": "a", "draft": True, "against": "a"},
        AWKWARD: "b",
    }
    runs = {"a": metrics(1.2346, draft_scores={"CIDEr": 1.0}), "b": metrics(0.4, over_seeds=seeds)}
    return Results(Table(title="R&D", columns=["CIDEr", "SPICE"], rows=rows), runs)


def test_markdown_shows_means_spreads_changes_and_published_figures(results):
    tokens = MarkdownIt("js-default", {"html": True}).parse(results.markdown())
    parts = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in parts for child in children} == {"text"}
    title, *texts = ("".join(child.content for child in children) for children in parts)
    assert title == "R&D"
    assert texts[:16] == [
        *("Model", "CIDEr-D", "SPICE", "Change in CIDEr-D"),
        *("Final", "123.5 vs 129.5†", "n/a", "63.5"),
        *("Draft", "100.0", "n/a", "-23.5"),
        *(AWKWARD, "60.0 ± 26.5", "n/a", "n/a"),
    ]
    notes = " ".join(texts[16:])
    for said in ("pets (synthetic), val split, 7 images", "3 seeds", "paper's own", "its jars"):
        assert said in notes


def beside_a_paper(**data):
    rows = {
        "Theirs": {"published": {"SPICE": 21.4}, "source": "=Ito 2020"},
        "Mine": {"run": "a", "published": {"CIDEr": 120, "SPICE": 22.5, "WMD": 26}},
    }
    table = Table(columns=["CIDEr", "SPICE"], rows=rows, source="Table 6 of Roy 2021")
    data = {"dataset": "coco", "synthetic": False, "split": "test"} | data
    return Results(table, {"a": metrics(0, scores={"CIDEr": 1.25, "SPICE": 0.2}, **data)})


def test_a_quoted_figure_is_marked_and_a_run_shows_its_distance():
    results = beside_a_paper()
    assert r"Theirs & - & 21.4$^\dagger$ & =Ito 2020 \\" in results.latex()
    mine = ["Mine", "125.0 vs 120.0† (+5.0)", "20.0 vs 22.5† (-2.5)", "measured here"]
    assert f"| {' | '.join(mine)} |" in " ".join(results.markdown().split())
    assert "read in Table 6 of Roy 2021" in results.markdown()
    theirs, mine = csv.DictReader(StringIO(results.csv()))
    filled = {"model": "Theirs", "SPICE_published_on_coco": "21.4", "source": "'=Ito 2020"}
    assert {name: cell for name, cell in theirs.items() if cell} == filled
    assert (mine["seeds"], mine["images"], mine["SPICE_minus_published"]) == ("1", "7", "-2.5")


@pytest.mark.parametrize(
    "data",
    [{}, {"dataset": "pets"}, {"synthetic": True}, {"split": "val"}, {"tokenizer": "simple"}],
    ids=str,
)
def test_only_scores_of_the_same_data_are_subtracted_or_plotted_together(monkeypatch, data):
    results, figures = beside_a_paper(**data), []
    assert ("(+5.0)" in results.markdown()) == ("minus_published" in results.csv()) == (not data)
    assert ("cannot be compared" in results.markdown()) == bool(data)
    monkeypatch.setattr("cvlnm.reporting.plots.save", lambda figure, _: figures.append(figure))
    plot_table(results, None)
    labels = [label.get_text() for label in figures[0].axes[0].get_yticklabels()]
    assert (labels, len(figures[0].legends)) == ((["Mine"], 0) if data else (["Theirs", "Mine"], 1))


def test_a_recall_column_is_explained(results):
    table = Table(columns=["CIDEr", "noun_recall"], rows={"Final": "a"})
    assert "Under Nouns is the recall" in Results(table, results.runs).markdown()
    assert "recall" not in results.markdown()


def test_csv_is_unrounded_names_its_data_and_holds_no_formula(results):
    final, _, awkward = csv.DictReader(StringIO(results.csv()))
    assert float(final["CIDEr"]) == pytest.approx(123.46)
    assert (final["SPICE"], final["CIDEr_published_on_coco"]) == ("", "129.5")
    assert (awkward["model"], awkward["seeds"], awkward["dataset"]) == (f"'{AWKWARD}", "3", "pets")
    assert float(awkward["CIDEr_sd"]) == pytest.approx(700**0.5)


def test_a_change_has_the_interval_of_its_seeds_and_its_pass(tmp_path):
    right = {n: f"a dog number {n} runs" for n in range(12)}
    half, references = right | dict.fromkeys(range(6), "no"), {n: [x] for n, x in right.items()}
    publish(tmp_path / "half", half, references)
    publish(tmp_path / "right", right, references, drafts=half)
    seeds = [tmp_path / "right", tmp_path / "half"]
    spread = over_seeds([0, 1], [read_json(seed / "metrics.json") for seed in seeds[::-1]])
    publish(tmp_path / "both", right, references, over_seeds=spread)
    join_image_scores(tmp_path / "both/image_scores.json", [s / "image_scores.json" for s in seeds])
    rows = {
        "Final": {"run": "right", "against": "half"},
        "Draft": {"run": "right", "draft": True, "against": "right"},
        "Seeds": {"run": "both", "against": "half"},
        "No draft": {"run": "half", "draft": True, "against": "half"},
    }
    runs = {name: Experiment.read(tmp_path / name) for name in ("right", "half", "both")}
    results = Results.of(Table(rows=rows), runs)
    low, high = (100 * x for x in compare_experiments(*seeds[::-1]).scores["CIDEr"].interval)
    assert 0 < low < high
    assert results.intervals == {
        "Final": pytest.approx((low, high)),
        "Draft": pytest.approx((-high, -low)),
        "Seeds": pytest.approx((low / 2, high / 2)),
    }
    assert f"({low:.1f} to {high:.1f})" in results.markdown()
    first, *_ = csv.DictReader(StringIO(results.csv()))
    assert float(first["CIDEr_change_low"]) == pytest.approx(low)


def test_latex_escapes_every_special_sign(results):
    assert r"\caption{R\&D. Data: pets (synthetic)" in results.latex()
    assert (
        r"=A1 \textbar{} \textless{}b\textgreater{}x\textless{}/b\textgreater{} {*}y{*} \& 5\% "
        r"\$\textbackslash{}z\{\$\_ & 60.0 $\pm$ 26.5 & n/a"
    ) in results.latex()


def test_a_plot_takes_any_name_as_text(results, tmp_path):
    plot_table(results, tmp_path / "plot.png")
    assert Image.open(tmp_path / "plot.png").format == "PNG"


@pytest.mark.parametrize(
    "other",
    [{"dataset": "cars"}, {"split": "test"}, {"tokenizer": "simple"}, {"images": 8}],
    ids=str,
)
def test_a_table_refuses_to_mix(other):
    with pytest.raises(
        CvlnmError, match=f"a is on the .*, and b on '?{next(iter(other.values()))}"
    ):
        Results(Table(rows=["a", "b"]), {"a": metrics(1), "b": metrics(1, **other)})


def test_each_score_has_its_own_interval_on_request(tmp_path):
    references = {n: [f"a dog number {n} runs"] for n in range(20)}
    publish(tmp_path, {n: "dog on a" if n % 2 else "a dog" for n in references}, references)
    table = Table(rows=["a"], columns=["bad_endings", "SPICE"], main="bad_endings", intervals=True)
    results = Results.of(table, {"a": Experiment.read(tmp_path)})
    # The 2.5% and 97.5% points of 20 fair coins are 6 and 14.
    assert "50.0 (30.0 to 70.0)" in results.markdown()
    (row,) = csv.DictReader(StringIO(results.csv()))
    assert (float(row["bad_endings_low"]), "SPICE_low" in row) == (pytest.approx(30), False)
