"""The whole chain through Snakemake, on the tiny preset."""

import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

from cvlnm.data.demo import write_demo
from cvlnm.evaluation.metrics.recall import RECALLS
from cvlnm.files.digests import file_digest
from cvlnm.language.modules import MODULES
from cvlnm.models.caption_model import CaptionModel
from cvlnm.settings.data import DemoSettings
from cvlnm.store.provenance import software

pytestmark = pytest.mark.usefixtures("one_process")

METRICS = "results/cvlnm/metrics.json"
NO_METEOR = "scoring={meteor: false}"  # It takes most of a tiny run's scoring time.
SCORING = {"decode_captions", "score_captions", "publish_scores"}
MODEL = {"set_model_aside", "publish_model"}
TRAINING = {"train_xe", "train_scst", *MODEL, *SCORING}


def contents(folder):
    files = (f for f in folder.rglob("*") if f.is_file() and f.name != "ledger.json")
    return {f.relative_to(folder): file_digest(f) for f in files}


def test_one_command_gives_scores_captions_and_a_model(first_run):
    metrics, captions = first_run.read(METRICS), first_run.read("results/cvlnm/captions.json")
    expected = {"format": 1, "experiment": "cvlnm", "dataset": "my shapes", "synthetic": False}
    expected |= {"split": "test", "images": 6, "tokenizer": "ptb"}
    assert {key: metrics[key] for key in expected} == expected
    names = ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr"]
    assert list(metrics["scores"]) == list(metrics["draft_scores"])
    assert list(metrics["scores"]) == [*names, *RECALLS, "bad_endings"]
    assert "data.corenlp" in metrics["skipped"]["SPICE"]
    assert sum(metrics["layout"][f"{module}_share"] for module in MODULES) == pytest.approx(1)
    assert [entry["image_id"] for entry in captions] == [f"test_{n:05}.jpg" for n in range(6)]
    model = first_run.folder / "results/cvlnm/model"
    assert len(CaptionModel.load(model).facts) == 10
    assert (
        file_digest(model / "extractor/weights.safetensors") in (model / "model.json").read_text()
    )


def test_every_step_has_a_log_and_a_benchmark(first_run):
    for step, key in first_run.read(METRICS)["provenance"]["steps"].items():
        files = {file.name for file in (first_run.folder / "results/store" / step / key).iterdir()}
        assert files >= {"log.txt", "benchmark.tsv"}


def test_provenance_names_the_code_the_libraries_the_inputs_and_the_settings(first_run):
    for made in (
        first_run.read(METRICS)["provenance"],
        first_run.read("results/cvlnm/model/provenance.json"),
    ):
        assert made["code"] == software()["code"]
        assert made["versions"]["detectron2"] == version("detectron2")
        assert made["made_with_other_software"] == {}
        assert made["inputs"].keys() >= {"captions", "images", "objects.json", "conceptnet"}
        assert made["settings"]["xe"]["learning_rate"] == 0.02


def test_runs_lists_every_step_as_finished_and_used(first_run):
    listed = json.loads(subprocess.check_output(["cvlnm", "runs", "--json"], cwd=first_run.folder))
    steps = {
        f"{name}/{key}" for name, key in first_run.read(METRICS)["provenance"]["steps"].items()
    }
    assert {item["id"] for item in listed if item["state"] == "finished"} == steps
    assert [item["state"] for item in listed if item["id"] not in steps] == ["resumable"] * 4
    assert all(item["used_by"] == ["cvlnm"] for item in listed)


def test_the_detector_never_sees_validation_or_test_photos(first_run):
    (file,) = first_run.folder.glob("results/store/visual_genome/*/boxes.json")
    boxes = json.loads(file.read_text())
    assert {image[0].split("_")[0] for image in boxes["train"] + boxes["held_out"]} == {"train"}


def test_the_users_files_are_untouched(first_run, tmp_path):
    write_demo(tmp_path, DemoSettings(train=40, val=6, test=6))
    assert contents(first_run.folder / "my data") == contents(tmp_path)


def test_the_score_command_agrees_with_the_workflow(first_run):
    files = ["results/cvlnm/captions.json", "--references", "my data/captions.json"]
    printed = subprocess.check_output(
        ["cvlnm", "score", *files, "--json", "--tagger", "spacy"], cwd=first_run.folder
    )
    assert json.loads(printed)["scores"] == pytest.approx(first_run.read(METRICS)["scores"])


def test_a_second_run_does_nothing(first_run):
    assert first_run.rules >= {"train_object_branch", "extract_features", "tag_captions", *TRAINING}
    stages = ["corpus", "visual_genome", "detector", "features", "tags", "triplets", "xe", "scst"]
    assert first_run.rules_run(METRICS, *stages, "scores") == set()


@pytest.mark.parametrize(
    ("setting", "rules"),
    [
        ("xe={learning_rate: 1e-3}", TRAINING),
        ("triplets={count: 5}", {"mine_triplets", *TRAINING}),
        ("redo=scst", TRAINING - {"train_xe"}),
        ("smoke_test=False", {"check_learning", *MODEL, "publish_scores"}),
    ],
)
def test_only_what_changed_is_planned(first_run, setting, rules):
    assert first_run.rules_planned(METRICS, config=[setting]) == rules
    assert not (first_run.folder / "results/store/redone.json").exists()


def test_a_new_beam_only_decodes_and_switching_back_only_copies(finished):
    before, folder = finished.read(METRICS), finished.folder / "results/cvlnm"
    for name in ("LICENSE", "README.md"):
        (folder / "model" / name).write_text("mine")
    rules = finished.rules_run(METRICS, config=["decoding={beam: 2}", NO_METEOR])
    assert rules == {*MODEL, *SCORING}  # The model folder names its beam.
    assert "METEOR" in finished.read(METRICS)["skipped"].keys() - before["skipped"].keys()
    assert finished.rules_run(METRICS) == {*MODEL, "publish_scores"}
    assert finished.read(METRICS) == before
    (card,) = folder.glob("model-edits/*/*")
    assert [card.read_text(), (folder / "model/LICENSE").read_text()] == ["mine", "mine"]


def test_what_other_settings_published_is_named_until_it_is_renewed(finished):
    beam, stale = ["decoding={beam: 2}"], "other settings made results/cvlnm/captions.json"
    assert "other settings" not in finished.snakemake("results/cvlnm/model")
    for _ in range(2):
        output = finished.snakemake("results/cvlnm/model", config=beam)
        assert f"{stale}, results/cvlnm/image_scores.json, {METRICS}, results/cvlnm/ref" in output
    assert "other settings" not in finished.snakemake(METRICS, config=beam, flags=["-n"])
    assert "made results/cvlnm/model." in finished.snakemake("xe")


@pytest.mark.parametrize("released", [False, True])
def test_a_model_without_its_weights_is_not_published(finished, released):
    (weights,) = finished.folder.glob("results/store/scst/*/model/weights.safetensors")
    weights.unlink()
    shutil.rmtree(finished.folder / "results/cvlnm/model")
    if released:
        (weights.parents[1] / "manifest.json").unlink()
    output = finished.snakemake("results/cvlnm/model", fails=True)
    assert re.search(r"weights\.safetensors is missing or damaged\. Delete \S+/model and", output)
    assert not (finished.folder / "results/cvlnm/model").exists()


def test_tensorboard_finds_the_runs_by_their_names(first_run):
    runs = EventMultiplexer().AddRunsFromDirectory(str(first_run.folder / "results/tensorboard"))
    stages = ("object_branch", "detector", "xe", "scst")
    assert runs.Runs().keys() == {f"cvlnm/{stage}/seed-0" for stage in stages}


def test_moving_the_data_or_asking_for_more_shards_runs_nothing(finished):
    shutil.copytree(finished.folder / "my data", finished.folder / "b", copy_function=shutil.copy)
    shutil.rmtree(finished.folder / "my data")
    assert finished.rules_run(METRICS, config=["data_dir=b", "features={shards: 3}"]) == set()


def test_copied_results_are_not_mistaken_for_other_settings(finished):
    shutil.rmtree(finished.folder / ".snakemake")
    planned = finished.rules_planned(METRICS, config=["decoding={beam: 2}"])
    assert planned == {*MODEL, *SCORING}


def test_a_redo_trains_from_scratch_and_keeps_the_old_run(finished):
    store = finished.folder / "results/store"
    before = contents(store)
    output = finished.snakemake("xe", flags=["--force"])
    assert "XE epoch 1, validation" in output
    assert "Going on" not in output
    assert contents(store).items() > before.items()
    assert finished.rules_planned(METRICS) == TRAINING - {"train_xe"}


def test_more_epochs_go_on_from_the_checkpoint_even_after_a_shard_was_cut(finished):
    shard, other = sorted(finished.folder.glob("results/store/features/*/*.h5"))
    shard.write_bytes(shard.read_bytes()[:5000])
    written, longer = other.stat().st_mtime_ns, ["xe={epochs: 3}"]
    output = finished.snakemake("xe", config=longer, fails=True)
    assert re.search(rf"{shard.name} is missing or damaged.*Delete it and any features", output)

    shard.unlink()
    shard.with_name("features.json").unlink(missing_ok=True)
    output = finished.snakemake("xe", config=longer)
    assert finished.rules_planned(METRICS) == set(), "the finished models stay as they are"
    assert other.stat().st_mtime_ns == written
    assert "Going on from step 20" in output
    assert "XE epoch 3, validation" in output
    assert "XE epoch 2, validation" not in output


def test_the_single_pass_model_and_the_other_folders(finished):
    folder = "results/cvlnm-single-pass/xe/val"
    targets = f"{folder}/metrics.json", f"{folder}/diagnostics.json", f"{folder}/samples.json"
    rules = finished.rules_run(*targets, config=[NO_METEOR])
    others = {"diagnose_model", "publish_diagnostics", "sample_captions", "publish_samples"}
    assert rules == {"train_xe", *others, *SCORING}
    metrics, diagnostics, samples = map(finished.read, targets)
    assert len(samples) == 5 * metrics["images"]
    assert all(entry["log_probability"] < 0 for entry in samples)
    assert (metrics["split"], diagnostics["split"]) == ("val", "val")
    assert "draft_scores" not in metrics


def test_a_damaged_photo_is_named_and_can_be_skipped(finished):
    (finished.folder / "my data/images/test_00002.jpg").write_text("not a photo")
    output = finished.snakemake("features", fails=True)
    assert "test_00002.jpg is damaged" in output
    assert "features.skip_damaged" in output
    assert "Going on from step 6" in output, "the detector is not trained again"
    finished.snakemake(
        METRICS, config=["features={skip_damaged: true}", NO_METEOR, "scst={epochs: 0}"]
    )
    assert finished.read(METRICS)["images"] == 5
    logs = (log.read_text() for log in finished.folder.glob("results/store/features/*/log.txt"))
    assert any("Stored 51 photos, 51 of them reused" in log for log in logs)
    assert "test_00002.jpg is damaged" in finished.snakemake("features", fails=True)


def test_the_demo_draws_its_own_data_into_any_results_folder(fresh):
    options = {
        "preset": Path(__file__).parents[2] / "config/tiny.yaml",
        "config": ["results_dir=a b"],
    }
    assert "draw_demo" in fresh.rules_run("visual_genome", "triplets", **options)
    assert len(list(fresh.folder.glob("a b/store/triplets/*/triplets.json"))) == 1
    assert "train_xe" in fresh.rules_planned("a b/cvlnm/metrics.json", **options)
    assert not (fresh.folder / "results").exists()


@pytest.mark.parametrize(
    ("target", "config", "message"),
    [
        (METRICS, ["xe={epoks: 1}"], "xe.epoks is not a setting. Did you mean epochs?"),
        ("results/cvlmn/metrics.json", [], "no experiment 'cvlmn'"),
        (METRICS, ["seed=1", "--config", "seed=2"], "only the last --config"),
        ("xe", ["experiment=other"], "no experiment 'other'"),
        (METRICS, ["data_dir=nowhere"], "data.captions: there is no file nowhere/captions.json"),
        (METRICS, ["results_dir=elsewhere"], "Ask for elsewhere/"),
    ],
)
def test_bad_input_stops_the_run_before_any_job(fresh, target, config, message):
    output = fresh.snakemake(target, config=config, fails=True)
    assert message in output
    assert "Traceback" not in output
    assert not (fresh.folder / "results").exists()


def test_a_python_that_snakemake_cannot_run_scripts_with_is_named(fresh):
    (prefix := fresh.folder / "my env").symlink_to(sys.prefix)
    fresh.launcher = [prefix / "bin/python", "-m", "snakemake"]
    assert "Use a path without spaces" in fresh.snakemake("corpus", fails=True)


def test_a_deliberator_trains_on_the_single_pass_model_and_the_report_shows_both(finished):
    config = ["xe={deliberator_epochs: 1}", "scst={epochs: 0}"]
    targets = ["results/cvlnm/report.html", "results/cvlnm/model"]
    alone = "results/cvlnm-single-pass"
    output = finished.snakemake(*targets, f"{alone}/captions.json", config=config)
    assert [output.count(f"rule train_{x}:") for x in ("xe", "deliberator")] == [1, 1]
    drafts = [x["draft"] for x in finished.read("results/cvlnm/captions.json")]
    assert drafts == [x["caption"] for x in finished.read(f"{alone}/captions.json")]
    assert "Deliberator epoch 1" in (finished.folder / targets[0]).read_text()
    card = (finished.folder / targets[1] / "README.md").read_text()
    assert card.index("| XE |") < card.index("| Deliberator | 1 of 1 |")
