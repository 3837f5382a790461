"""What an experiment, a sweep and a table may say, and how a mistake in one is refused."""

from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.settings.experiments import Catalogue, Run
from cvlnm.settings.tables import load_table, table_names
from tests.helpers.planning import CONFIG, request_for


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def request(preset, *targets, **overrides):
    Path("mine.yaml").write_text(f"base: tiny.yaml\n{preset}")
    return request_for([Path("mine.yaml")], overrides, [f"results/{t}" for t in targets])


@pytest.mark.parametrize(
    "preset", ["config", "tiny", "flickr8k", "flickr8k-drafters", "coco", "coco-official"]
)
def test_every_experiment_and_table_is_valid_under_every_preset(preset):
    catalogue = Catalogue(CONFIG, [CONFIG / f"{preset}.yaml"], {})
    for name in catalogue.entries:
        catalogue.check_switches(Run(name))
    assert all(load_table(catalogue, name).rows for name in table_names(catalogue))


@pytest.mark.parametrize("preset", ["flickr8k", "flickr8k-ideas", "flickr8k-chinese"])
@pytest.mark.parametrize("given", [{"decoding": {"consensus": 0}}, {"grid": {"backbone": "a/b"}}])
def test_the_chain_lets_a_user_replace_its_features_or_its_decoding(preset, given):
    catalogue = Catalogue(CONFIG, [CONFIG / f"{preset}.yaml"], given)
    catalogue.check_switches(run := catalogue.run("cvlnm"))
    assert catalogue.ineffective_overrides([run]) == []


def test_the_ideas_are_compared_on_one_grid_with_three_seeds():
    catalogue = Catalogue(CONFIG, [CONFIG / "flickr8k-ideas.yaml"], {})
    runs = [Run(row.run) for row in load_table(catalogue, "ideas").rows.values()]
    for run in runs:
        catalogue.check_switches(run)
    shared = {(settings.grid, settings.seeds) for settings in map(catalogue.settings, runs)}
    grid = catalogue.settings(Run("best")).grid
    assert shared == {(grid.model_copy(update={"backbone": "facebook/dinov2-small"}), (0, 1, 2))}


def test_a_recipe_lies_under_the_preset_and_the_command_line_over_all():
    paper = Catalogue(CONFIG, [CONFIG / "coco.yaml"], {}).settings(Run("updown"))
    assert (paper.xe.epochs, paper.xe.label_smoothing, paper.decoding.beam) == (30, 0.2, 3)
    mine = "experiments: {mine: {base: updown, xe: {decay: 0.1, warm_up: 7}}}"
    xe = request(mine, xe={"warm_up": 9}).plans["mine"].settings.xe
    assert (xe.label_smoothing, xe.epochs, xe.decay, xe.warm_up) == (0.2, 2, 0.1, 9)


def test_the_best_recipe_for_coco_has_the_ideas_of_the_chain_on_flickr8k():
    ideas = []
    for preset, name in (("coco.yaml", "best"), ("flickr8k.yaml", "chain")):
        catalogue = Catalogue(CONFIG, [CONFIG / preset], {})
        catalogue.check_switches(Run(name))
        own = catalogue.settings(Run(name))
        second_pass = own.model.recalls, own.model.deliberator.with_drafter, own.scst.trade_off
        assert own.model.cvlnm.fusion == "scaled"
        assert own.model.cvlnm.photo_width > 0
        features = own.detector.weights, own.model.feature_deviation
        ideas.append((features, second_pass, own.scst.keep, own.decoding))
    assert ideas[0] == ideas[1]


@pytest.mark.parametrize("name", ["chain", "chain-large"])
def test_the_chains_rival_has_its_backbone_its_scst_and_as_many_references(name):
    catalogue = Catalogue(CONFIG, [CONFIG / "flickr8k.yaml"], {})
    chain, rival = (catalogue.settings(Run(x)) for x in (name, f"{name}-updown"))
    assert rival.grid.backbone == chain.detector.weights
    assert (rival.scst.epochs, rival.scst.keep) == (chain.scst.epochs, chain.scst.keep)
    of_both_passes = {"consensus": 2 * chain.decoding.consensus}
    assert rival.decoding == chain.decoding.model_copy(update=of_both_passes)


def test_a_sweep_has_a_point_for_each_combination():
    sweep = "{xe: {learning_rate: [1e-3, 2e-3]}, detector: {anchors: [[8], [8, 16]]}}"
    asked = request(f"experiments: {{grid: {{sweep: {sweep}}}}}", "tables/grid.md")
    points = [
        asked.plans[row.run].settings for row in load_table(asked.catalogue, "grid").rows.values()
    ]
    assert [(s.xe.learning_rate, s.detector.anchors) for s in points] == [
        (rate, anchors) for rate in (1e-3, 2e-3) for anchors in ((8,), (8, 16))
    ]


@pytest.mark.parametrize(
    "target",
    ["metrics.json", "point-1/metrics.json", "point-1/xe/captions.json", "val/metrics.json"],
)
def test_a_sweep_never_sees_the_test_split(target):
    with pytest.raises(CvlnmError, match=r"validation scores only.*tables/grid\.md"):
        request("experiments: {grid: {sweep: {seed: [1, 2]}}}", f"grid/{target}")


def test_the_first_seed_is_the_experiments_own_model():
    plans = request("seeds: [3, 1]").plans
    keys = [plans[name]["xe"].key for name in ("cvlnm", "cvlnm/seed-3", "cvlnm/seed-1")]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{xe: {epoks: 1}}", "xe.epoks is not a setting"),
        ("{base: cvlmn}", "Did you mean cvlnm"),
        ("{base: mine}", "builds on itself"),
        ("{recipe: cma}", "Did you mean cma-dm"),
        ("{results_dir: x}", "all experiments share results_dir"),
        ("[a]", "give its keys"),
        ("{seeds: [1, 1]}", "different seeds"),
        ("{sweep: {xe: {epochs: 3}}}", "a list of values"),
        ("{sweep: [1, 2]}", "a list of values"),
        ("{sweep: {xe: {epochs: [1, many]}}}", "xe.epochs cannot be 'many'"),
        ("{model: {cvlnm: {modules: object}}}", "the memory needs all modules"),
        ("{model: {deliberator: {attends: draft}}}", "gating: plain"),
        ("{base: attend-both, model: {deliberator: {residual: image}}}", "nothing to bypass"),
        ("{base: updown, decoding: {without_module: object}}", "needs CVLNM"),
        ("{base: updown, model: {cvlnm: {fusion: hard}}}", "since the drafter is updown"),
        ("{base: col-1, xe: {syntax_weight: 2}}", "since the model has no controller"),
        ("{base: col-s, triplets: {count: 5}}", "since the model has no memory"),
        ("{base: col-s, xe: {trade_off: 1}}", "since model.deliberate is false"),
        ("{sweeps: {seed: [1, 2]}}", "Did you mean sweep?"),
        ("{member: [cvlnm, lstm]}", "Did you mean members?"),
        ("{seeds: 3}", "seeds is a list"),
        ("{members: [cvlnm, cvlnm]}", "a member repeats"),
        ("{members: [cvlnm]}", "two runs or more"),
        ("{members: [cvlnm, nothing]}", "no experiment 'nothing'"),
        ("{members: [cvlnm, cvlnm/seed-1], xe: {epochs: 1}}", "takes its members as they are"),
    ],
)
def test_a_faulty_experiment_is_refused_with_its_place(entry, message):
    with pytest.raises(CvlnmError) as error:
        request(f"experiments:\n  mine: {entry}", "mine/val/metrics.json")
    assert "mine.yaml, mine" in str(error.value)
    assert message in str(error.value)


@pytest.mark.parametrize("other", ["cvlnm", "cvlnm-plus", "cvlnm-ensemble"])
def test_members_must_fit_together(other):
    with pytest.raises(CvlnmError, match=f"{other} (cannot join|is an ensemble)"):
        request(f"experiments: {{mine: {{members: [lstm, {other}]}}}}", "mine/metrics.json")


@pytest.mark.parametrize("name", ["Store", "tables", "a/b", "..", "a b"])
def test_a_name_must_make_a_folder_of_its_own(name):
    with pytest.raises(CvlnmError, match="names a folder"):
        request(f"experiments: {{{name}: {{}}}}")


def test_a_contradiction_stops_only_its_own_experiment():
    memory = {"cvlnm": {"memory": True}}
    assert request("", "col-s/metrics.json", model=memory).plans["col-s"].settings.model.has_memory
    with pytest.raises(CvlnmError, match=r"module-o.*the memory needs all modules"):
        request("", "module-o/metrics.json", model=memory)


def test_a_setting_that_changes_no_target_gets_a_warning():
    def warnings(*names):
        targets = (f"{name}/metrics.json" for name in names)
        return list(request("", *targets, xe={"trade_off": 1}).warnings())

    assert "xe.trade_off changes nothing" in warnings("updown")[0]
    assert warnings("updown", "cvlnm") == []


def test_a_setting_that_a_sweep_replaces_gets_a_warning():
    sweep = "experiments: {beams: {sweep: {decoding: {beam: [1, 2]}}}}"
    (warning,) = request(sweep, "tables/beams.md", decoding={"beam": 4}).warnings()
    assert "decoding.beam changes nothing, since the sweep sets it" in warning


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("{rows: [cvlmn]}", "Did you mean cvlnm"),
        ("{rows: []}", "rows"),
        ("{rows: {a: {run: cvlnm, drat: true}}}", "rows.a.drat"),
        ("{rows: [cvlnm], columns: [CIDEr, meteor]}", "Did you mean METEOR"),
        ("{rows: {a: {run: cvlnm, published: {CIDER: 1}}}}", "Did you mean CIDEr"),
        ("{rows: {a: cvlnm, b: {published: 1}}}", "rows.b: give a run, or .* their source"),
        ("{rows: {a: cvlnm, b: {published: 1, source: x, against: cvlnm}}}", "rows.b: give a run"),
        ("{rows: {b: {published: 1, source: x}}}", "mine: every row is quoted"),
        ("{rows: [cvlnm], columns: [METEOR]}", "lacks the column CIDEr"),
        ("{rows: {a: {run: updown, draft: true}}}", "updown has one pass"),
        ("{rows: [cvlnm, simple]}", "tokenizer 'ptb', and simple on 'simple'"),
        ("{rows: [cvlnm, renamed]}", "data set 'tiny-shapes', and renamed on 'other'"),
        ("{rows: [cvlnm, grid/point-1]}", "validation scores only"),
        ("{rows: [grid/point-3]}", "sweeps 2 points"),
    ],
)
def test_a_faulty_table_is_refused_before_any_job(table, message):
    experiments = (
        "{simple: {scoring: {tokenizer: simple}}, renamed: {dataset: other}, "
        "grid: {sweep: {seed: [1, 2]}}}"
    )
    with pytest.raises(CvlnmError, match=message):
        request(f"experiments: {experiments}\ntables: {{mine: {table}}}", "tables/mine.csv")


def test_an_unknown_table_gets_a_suggestion():
    with pytest.raises(CvlnmError, match="Did you mean cvlnm-table-2"):
        request("", "tables/cvlnm-table2.md")


def test_a_preset_adds_to_an_experiment_of_the_same_name():
    plans = request("experiments: {cvlnm-single-pass: {seeds: [0, 1]}}").plans
    settings = plans["col-h"].settings
    assert (settings.seeds, settings.model.deliberate) == ((0, 1), False)


def test_a_sweep_is_no_base():
    with pytest.raises(CvlnmError, match="grid is a sweep, and cannot be a base"):
        request("experiments: {grid: {sweep: {seed: [1, 2]}}, mine: {base: grid}}")


def test_a_switch_may_be_idle_at_some_points_of_a_sweep():
    grid = "{xe: {trade_off: 1}, sweep: {model: {deliberate: [true, false]}}}"
    assert list(request(f"experiments: {{grid: {grid}}}", "tables/grid.md").warnings()) == []


def test_points_that_are_one_run_get_a_warning():
    grid = "{scst: {epochs: 0}, sweep: {scst: {learning_rate: [0.1, 0.2]}}}"
    (warning,) = request(f"experiments: {{grid: {grid}}}", "tables/grid.md").warnings()
    assert "grid/point-2 repeats grid/point-1" in warning


@pytest.mark.parametrize("name", ["updown", "col-1", "cvlnm-ensemble"])
def test_module_entropy_needs_a_controller_before_any_job(name):
    with pytest.raises(CvlnmError, match=f"{name} has no controller"):
        request("", f"{name}/val/module_entropy.png")
