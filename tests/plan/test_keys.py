"""Which steps a change reaches. The workflow's tests check that Snakemake agrees."""

import re
import shutil
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.plan.reasons import reasons as why
from cvlnm.store.training import captioner_run_folder, run_folder
from tests.helpers.planning import (
    DETECTOR,
    FEATURES,
    SCORING,
    TRAINING,
    begin,
    changed,
    finish,
    keys,
    request_for,
    write_own_data,
)
from tests.helpers.planning import own_request as request


@pytest.fixture(autouse=True)
def own_data():
    write_own_data()


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"scoring": {"tokenizer": "simple"}}, {"scores"}),
        ({"decoding": {"beam": 2}}, SCORING),
        ({"scst": {"learning_rate": 1e-5}}, {"scst", *SCORING}),
        ({"scst": {"epochs": 0}}, SCORING),
        ({"xe": {"learning_rate": 1e-5}}, TRAINING),
        ({"xe": {"epochs": 36}}, TRAINING),
        ({"seed": 1}, TRAINING),
        ({"training_captions": 1}, TRAINING),
        ({"decoding": {"without_module": "object"}}, SCORING),
        ({"data": {"synonyms": "captions.json"}}, {"scores"}),
        ({"triplets": {"count": 5}}, {"triplets", *TRAINING}),
        ({"modules": {"object": ["NN*", "DT"]}}, {"modules", *TRAINING}),
        ({"corpus": {"min_count": 1}}, {"corpus", "modules", "triplets", *TRAINING}),
        ({"features": {"max_regions": 36}}, FEATURES),
        ({"attribute_branch": {"iterations": 5}}, {"detector", *FEATURES}),
        ({"detector": {"depth": 50}}, DETECTOR),
        ({"features": {"shards": 3, "skip_damaged": True}}, set()),
        ({"tags": {"shards": 3}, "scoring": {"spice_shards": 3}}, set()),
        ({"runtime": {"device": "cuda", "precision": "bf16"}, "results_dir": "other"}, set()),
        ({"decoding": {"beam": "5"}, "xe": {"learning_rate": "5e-4", "epochs": 35}}, set()),
    ],
)
def test_a_setting_reaches_only_the_steps_that_it_shapes(overrides, expected):
    assert changed(keys(request()), keys(request(**overrides))) == expected


def checkpoints(stage="xe", **settings):
    step = request(**{stage: settings}).plans["cvlnm"][stage]
    write_json(Path("features.json"), {"format": 1, "extractor": {}, "shards": {}})
    return captioner_run_folder(step, {"features": Path("features.json")})


def test_a_run_serves_other_lengths_unless_a_cosine_spans_it_and_either_kept_epoch():
    assert checkpoints() == checkpoints(epochs=50) == checkpoints(keep="last")
    assert len({checkpoints(schedule="cosine", epochs=n) for n in (20, 35, 50)}) == 3
    assert changed(keys(request()), keys(request(xe={"keep": "last"}))) == TRAINING


def test_keeping_the_xe_model_trains_nothing_again():
    assert checkpoints("scst") == checkpoints("scst", keep_xe_model=True)
    assert checkpoints("scst") != checkpoints("scst", dropout=False)


def test_a_drafter_that_trains_first_is_the_single_pass_model():
    single_pass = keys(request(), "cvlnm-single-pass")["xe"]
    own = {"drafts": "sampled", "part_rates": {"deliberator": 1e-3}}
    before = keys(request(xe={"deliberator_epochs": 2}))
    after = keys(request(xe={"deliberator_epochs": 2, **own}, model={"deliberator": {"heads": 2}}))
    assert before["xe"] == after["xe"] == single_pass
    assert changed(before, after) == {"deliberator", "scst", *SCORING}
    assert keys(request(xe={"deliberator_epochs": 2}), "cvlnm-single-pass")["xe"] == single_pass
    assert checkpoints(deliberator_epochs=2) == checkpoints(deliberator_epochs=5) != checkpoints()


@pytest.mark.parametrize(("name", "more"), [("deliberator", set()), ("xe", {"xe"})])
def test_the_deliberator_can_be_redone_with_or_without_its_drafter(name, more):
    before, after = (keys(request(xe={"deliberator_epochs": 2}, **x)) for x in ({}, {"redo": name}))
    assert changed(before, after) == {"deliberator", "scst", *SCORING, *more}


def test_samples_have_only_what_shapes_them_in_their_key():
    def key(**overrides):
        return request("results/cvlnm/samples.json", **overrides).plans["cvlnm"]["samples"].key

    assert key() == key(decoding={"beam": 2, "consensus": 8}) != key(decoding={"no_repeat": 2})
    assert key(samples={"count": 3}) == key(scoring={"samples": "3"}) != key()
    assert key(samples={"method": "beam"}) != key(samples={"method": "beam"}, decoding={"beam": 2})


@pytest.mark.parametrize(
    ("with_drafter", "trade_off", "is_new"), [(True, 1, True), (True, 0, False), (False, 1, False)]
)
def test_only_an_scst_that_sampled_both_passes_together_is_new(with_drafter, trade_off, is_new):
    model = {"deliberator": {"with_drafter": with_drafter}}
    step = request("scst", model=model, scst={"trade_off": trade_off}).plans["cvlnm"]["scst"]
    assert ("version" in step.choices) == is_new


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"decoding": {"min_length": 99}}, "min_length is above corpus.max_words"),
        ({"decoding": {"prefix": "a " * 99}}, "decoding.prefix: .* leaves no room"),
        ({"samples": {"method": "beam", "top_k": 3}}, "top_k is for the method random"),
        ({"scst": {"part_rates": {"encoder.x": 0.1}}}, "scst.part_rates: .* no part encoder"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(overrides, message):
    with pytest.raises(CvlnmError, match=message):
        begin("results/cvlnm/samples.json", corpus={"max_words": 16}, **overrides)


def test_experiments_share_all_but_their_training():
    assert changed(keys(request()), keys(request(), "cvlnm-single-pass")) == TRAINING


@pytest.mark.parametrize(
    ("one", "other", "apart"),
    [
        ("col-s", "mh-att-z", set()),
        ("aoanet-cma-dm", "xe-trade-off-0.2", set()),
        ("xe-trade-off-1", "cma-residual-image", set()),
        ("xe-trade-off-1", "refiner-6", set()),
        ("aoanet-cma-dm", "scst-trade-off-10", {"scst", *SCORING}),
        ("cvlnm-single-pass", "cvlnm-lambda-1", {"scst", *SCORING}),
        ("cvlnm-single-pass", "without-module-a", SCORING),
        ("cvlnm-single-pass", "cvlnm-single-pass/seed-0", set()),
        ("cvlnm-single-pass", "cvlnm-plus", {"visual_genome", *DETECTOR}),
    ],
)
def test_the_papers_rows_share_every_stage_that_they_can(one, other, apart):
    assert changed(keys(request(), one), keys(request(), other)) == apart


def test_a_metrics_missing_file_stops_nothing_and_its_arrival_scores_again():
    before = keys(request(data={"synonyms": "words.txt"}))
    Path("data/words.txt").write_text("dog")
    assert changed(before, keys(request(data={"synonyms": "words.txt"}))) == {"scores"}


def test_settings_of_a_part_that_is_off_change_nothing():
    wider = request(model={"deliberator": {"width": 2048}})
    assert keys(wider, "cvlnm-single-pass") == keys(request(), "cvlnm-single-pass")
    Path("data/conceptnet.csv.gz").unlink()
    assert "triplets" not in keys(request(model={"cvlnm": {"memory": False}}))


def test_data_counts_by_content_and_not_by_place():
    before = keys(request())
    shutil.copytree("data", "moved data", copy_function=shutil.copy)
    Path("moved data/images/Thumbs.db").touch()
    assert keys(request(data_dir="moved data")) == before

    benchmark = {"captions": Path(shutil.copy("data/captions.json", "data/dataset_coco.json")).name}
    published = keys(request(data=benchmark))
    photo = min(Path("data/images").iterdir())
    photo.write_bytes(photo.read_bytes()[::-1])
    assert changed(before, keys(request())) == before.keys()
    assert changed(published, keys(request(data=benchmark))) == {"visual_genome", *DETECTOR}


def test_checkpoints_follow_content_and_ignore_the_number_of_epochs():
    def folder(file="data/captions.json", **overrides):
        return run_folder(request(**overrides).plans["cvlnm"]["xe"], Path(file))

    assert folder() == folder(xe={"epochs": 50}) == folder(features={"nms": 0.5})
    assert len({folder(), folder(seed=1), folder("mine.yaml")}) == 3


def redo(stage, *targets):
    redone = request(*targets, redo=stage)
    redone.remember()
    return redone


@pytest.mark.parametrize(
    ("stage", "expected", "trained"),
    [("xe", TRAINING, ["xe"]), ("detector", DETECTOR, ["object_branch", "detector"])],
)
def test_a_redo_starts_from_scratch_and_is_remembered(stage, expected, trained):
    def folders(request):
        return {run_folder(request.plans["cvlnm"][name]) for name in trained}

    before, old_folders = keys(request()), folders(request())
    redone = redo(stage)
    assert changed(before, keys(redone)) == expected
    assert keys(request()) == keys(redone)
    assert folders(redone).isdisjoint(old_folders)
    assert folders(request(visual_genome={"skip_damaged": True})) == folders(redone)


def test_a_redo_that_is_undone_gives_back_the_old_checkpoints():
    before = run_folder(request().plans["cvlnm"]["xe"])
    assert run_folder(redo("xe").plans["cvlnm"]["xe"]) != before
    write_json(Path("results/store/redone.json"), {"format": 1, "redos": []})
    assert run_folder(request().plans["cvlnm"]["xe"]) == before


def test_a_redo_spares_other_experiments():
    before = keys(request())
    redo("xe", "results/cvlnm-single-pass/metrics.json")
    assert keys(request()) == before


def test_a_missing_photo_is_found_before_the_detector_trains():
    Path("data/images/val_00000.jpg").unlink()
    with pytest.raises(CvlnmError, match=r"(?s)images\[2\].*val_00000\.jpg.*1 of the 4.*skip_dam"):
        request()
    request(features={"skip_damaged": True})


def test_the_demo_does_not_mix_with_other_photos():
    with pytest.raises(CvlnmError, match="demo: null"):
        request(demo={"seed": 1})
    (warning,) = request_for([], {"data_dir": "data"}, []).warnings()
    assert "--configfile" in warning


def test_only_files_that_the_targets_need_must_exist():
    Path("data/conceptnet.csv.gz").unlink()
    Path("data/visual_genome/objects.json").unlink()
    request("corpus", "tags")
    with pytest.raises(CvlnmError, match=r"(?s)no file data/conceptnet\.csv\.gz.*change data_dir"):
        request("triplets")
    with pytest.raises(CvlnmError, match=r"no file data/visual_genome/objects\.json"):
        request("results/cvlnm/val/metrics.json")
    with pytest.raises(CvlnmError, match=r"data\.conllu is not set"):
        request("tags", tags={"tagger": "conllu"})


def test_an_input_that_a_run_would_overwrite_is_refused():
    Path("results").mkdir()
    Path("data").rename("results/cvlnm")
    with pytest.raises(CvlnmError, match="overwrites"):
        request(data_dir="results/cvlnm")


def reasons(experiment="cvlnm", **overrides):
    asked = request(experiment=experiment, **overrides)
    lines = why(asked, asked.pending())
    return dict(line.split(f" of {experiment} will run: ") for line in lines)


def test_a_run_says_what_changed():
    assert set(reasons().values()) == {"it has not run before."}
    finish(request(xe={"learning_rate": 0.1}))
    wider = {"drafter": "updown", "updown": {"width": 8}}
    assert reasons(xe={"learning_rate": 0.1}, model=wider)["xe"] == (
        'model.drafter was "cvlnm" and is "updown".'
    )
    assert reasons(xe={"learning_rate": 0.1}) == {}
    assert reasons(xe={"epochs": 3}) == {
        "xe": "xe.learning_rate was 0.1 and is 0.0005; xe.epochs was 35 and is 3.",
        "scst": "xe changed upstream.",
        "learning": "scst, xe changed upstream.",
        "captions": "scst changed upstream.",
        "scores": "captions changed upstream.",
    }
    assert "a redo was asked for" in reasons(xe={"learning_rate": 0.1}, redo="scst")["scst"]
    other = reasons("cvlnm-single-pass", xe={"learning_rate": 0.1})["xe"]
    assert re.fullmatch(r"unlike xe/\w+, model.deliberate was true and is false.", other)
    Path("data/conceptnet.csv.gz").write_text("other")
    assert reasons()["triplets"] == "data/conceptnet.csv.gz has changed."


def test_scst_averages_as_xe_does_unless_told_otherwise():
    def spans(**overrides):
        return request(**overrides).plans["cvlnm"].settings.scst.average_over

    averaged = {"average_over": 2}
    assert (spans(), spans(xe=averaged), spans(xe=averaged, scst={"average_over": 0})) == (0, 2, 0)


def test_the_detectors_rate_and_decay_suit_its_optimiser_unless_they_are_given():
    def chosen(**branch):
        settings = request(attribute_branch=branch).plans["cvlnm"].settings.attribute_branch
        return settings.learning_rate, settings.weight_decay

    assert (chosen(), chosen(optimiser="sgd")) == ((1e-4, 0.05), (1e-3, 5e-4))
    assert chosen(optimiser="sgd", learning_rate=0.02) == (0.02, 5e-4)
    assert chosen(learning_rate=0.01) == (0.01, 0.05), "a rate does not choose the optimiser"
    assert chosen(learning_rate=2e-4) == (2e-4, 0.05)


def test_an_unknown_stage_or_term_of_the_loss_is_refused():
    with pytest.raises(CvlnmError, match=r"no stage feature\. Did you mean features"):
        request(redo="feature")
    with pytest.raises(CvlnmError, match=r"xe\.loss_weights: there is no sintax"):
        begin("xe", xe={"loss_weights": {"sintax": 1}})
    with pytest.raises(CvlnmError, match="do not need scst"):
        begin("xe", redo="scst")
