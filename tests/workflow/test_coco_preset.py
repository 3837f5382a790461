"""The COCO presets: planned at full size, and run in miniature against a server on loopback."""

import json
import os
import re
import shutil
from zipfile import ZipFile

import pytest

from cvlnm.files.text import read_json, write_json
from tests.helpers.miniature_coco import (
    CONFIG,
    FOLDERS,
    SPLITS,
    scaled_down,
)
from tests.workflow.conftest import ONE_PROCESS, Workspace

METRICS, UPLOAD = "results/cvlnm/metrics.json", "results/cvlnm/test_server.zip"


@pytest.fixture(scope="module")
def coco(tmp_path_factory, mirror):
    """A finished run from an empty folder, with two of its downloads cut."""
    folder = tmp_path_factory.mktemp("coco run")
    write_json(folder / "mine.yaml", {"base": "coco.yaml", **scaled_down(mirror)})
    mirror.cut_once, mirror.ignore_ranges = {"train2014.zip", "images.zip"}, {"images.zip"}
    workspace = Workspace(folder, ONE_PROCESS)
    workspace.snakemake(METRICS, UPLOAD)
    return workspace


@pytest.fixture
def copy(coco, tmp_path):
    return Workspace(shutil.copytree(coco.folder, tmp_path / "copy", symlinks=True), ONE_PROCESS)


def test_with_no_data_every_stage_is_planned_from_download_to_score(tmp_path):
    planned = Workspace(tmp_path).rules_planned(METRICS, preset=CONFIG / "coco.yaml")
    downloads = """karpathy coco_train coco_val visual_genome_images visual_genome_images2
        visual_genome_image_data visual_genome_objects visual_genome_attributes imagenet_weights
        conceptnet stanza spice spice_models word_vectors stop_words chair_synonyms
        coco_annotations"""
    stages = """link_parts read_captions encode_corpus filter_visual_genome train_object_branch
        train_attribute_branch extract_features index_features tag_captions label_modules
        mine_triplets train_xe train_scst decode_captions score_captions publish_scores"""
    assert planned >= {f"download_{name}" for name in downloads.split()} | set(stages.split())
    assert [path.name for path in tmp_path.iterdir()] == [".snakemake"]


def test_a_login_node_without_a_gpu_sends_every_gpu_job_to_one_partition(tmp_path, monkeypatch):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text("raise SystemExit('Planning has loaded torch.')")
    (tmp_path / "torch/version.py").write_text("cuda = '12.8'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    flags = ["--dry-run", "--profile", Workspace.root / "profiles/slurm"]
    flags += [
        "--default-resources",
        "slurm_partition=usual",
        "--set-resources",
        "train_scst:slurm_partition=long",
    ]
    output = Workspace(tmp_path).snakemake(
        METRICS, preset=CONFIG / "coco.yaml", flags=flags, config=["runtime={gpu_partition: big}"]
    )
    jobs = re.findall(r"^rule (\w+):.*?resources: (.*?)$", output, re.M | re.S)
    partitions = {rule: re.search(r"slurm_partition=(\w+)", asked)[1] for rule, asked in jobs}
    on_gpus = "train_object_branch train_attribute_branch extract_features train_xe decode_captions"
    elsewhere = dict.fromkeys([*on_gpus.split(), "check_learning"], "big") | {"train_scst": "long"}
    assert {rule: name for rule, name in partitions.items() if name != "usual"} == elsewhere
    assert {rule for rule, asked in jobs if "gpu=1" in asked} == set(elsewhere)
    assert [[rule for rule, _ in jobs].count(x) for x in ("tag_shard", "score_spice_shard")] == [
        16,
        10,
    ]
    assert not re.findall(r"Warning(?!.*disk has).*", output)  # This disk may be too small.


def test_at_full_size_and_without_a_gpu_it_stops_before_any_job(tmp_path, mirror, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    downloads, requests = scaled_down(mirror)["downloads"], len(mirror.requests)
    write_json(tmp_path / "mine.yaml", {"base": "coco.yaml", "downloads": downloads})
    output = Workspace(tmp_path).snakemake(METRICS, fails=True)
    assert re.search("Error: Without a GPU, .* weeks.* set runtime.device to cpu", output)
    assert len(mirror.requests) == requests and not (tmp_path / "results").exists()


def test_the_preset_runs_from_an_empty_folder(coco):
    metrics, captions = coco.read(METRICS), coco.read("results/cvlnm/captions.json")
    assert (metrics["dataset"], metrics["split"], metrics["images"]) == ("coco", "test", 4)
    assert [entry["image_id"] for entry in captions] == list(SPLITS["test"])
    (counts,) = map(read_json, coco.folder.glob("results/store/visual_genome/*/counts.json"))
    assert (counts["dropped_as_validation_or_test"], counts["dropped_as_damaged"]) == (8, 1)


def test_the_metrics_find_their_downloads(coco):
    metrics = coco.read(METRICS)
    assert metrics["scores"].keys() >= {"WMD", "CHAIRs"}
    assert metrics["sources"]["WMD"] == "word2vec-google-news-300.gz"
    assert "stanford-corenlp-3.6.0.jar is missing or damaged" in metrics["skipped"]["SPICE"]


def test_it_survives_a_cut_connection_and_a_server_that_ignores_ranges(coco, mirror):
    for name in ("train2014.zip", "images.zip"):
        assert any(mirror.starts(name)), "the rest of the file was asked for"
        assert (coco.folder / "data/downloads" / name).read_bytes() == mirror.files[name]


def test_the_upload_has_both_files_with_a_caption_for_each_photo(coco):
    with ZipFile(coco.folder / UPLOAD) as upload:
        files = {name: json.loads(upload.read(name)) for name in upload.namelist()}
    assert {name: [entry["image_id"] for entry in file] for name, file in files.items()} == {
        f"captions_{part}_cvlnm_results.json": list(FOLDERS[part])
        for part in ("val2014", "test2014")
    }
    scored = coco.read("results/cvlnm/captions.json")
    assert files["captions_val2014_cvlnm_results.json"][-4:] == [
        {"image_id": entry["image_id"], "caption": entry["caption"]} for entry in scored
    ]


def test_fetching_first_leaves_no_download_for_the_run(tmp_path):
    workspace, preset = Workspace(tmp_path), CONFIG / "coco.yaml"
    first, whole = (workspace.rules_planned(t, preset=preset) for t in ("downloads", METRICS))
    assert first - {"downloads", "link_parts"} == {r for r in whole if r.startswith("download_")}


def test_a_second_run_does_nothing(coco):
    assert coco.rules_run(METRICS, UPLOAD, "downloads") == set()


def test_deleted_downloads_cost_no_training(copy):
    shutil.rmtree(copy.folder / "data")
    (photos,) = copy.folder.glob("results/store/download/*/data/val2014")
    shutil.rmtree(photos.parent)
    assert copy.rules_planned(METRICS, UPLOAD) == set()
    assert copy.rules_run("download_coco_val") == {"download_coco_val"}
    assert copy.rules_planned(METRICS, UPLOAD) == set()


def test_the_official_split_trains_on_train2014_and_is_scored_on_val2014(copy, mirror):
    shrunk = scaled_down(mirror) | {"scst": {"epochs": 0}, "tags": {"shards": 1}}
    shrunk["scoring"]["spice_shards"] = 1
    write_json(copy.folder / "mine.yaml", {"base": "coco-official.yaml", **shrunk})
    rules = copy.rules_run(METRICS)
    assert not [rule for rule in rules if rule.startswith("download")]
    metrics = copy.read(METRICS)
    assert (metrics["dataset"], metrics["split"], metrics["images"]) == ("coco-official", "val", 12)
    steps = metrics["provenance"]["steps"]
    photos = copy.read(f"results/store/photos/{steps['photos']}/photos.json")
    assert [p["id"] for p in photos if p["split"] == "train"] == list(FOLDERS["train2014"])
    counts = copy.read(f"results/store/visual_genome/{steps['visual_genome']}/counts.json")
    assert counts["dropped_as_validation_or_test"] == 12
