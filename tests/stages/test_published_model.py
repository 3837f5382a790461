"""What may be published as a model, and what its folder holds. The jobs run in this process."""

import os
import shutil
import stat
from pathlib import Path

import pytest
import timm
from PIL import Image
from safetensors.torch import save_file

from cvlnm import Captioner
from cvlnm.data.photos import load_photos
from cvlnm.data.training_photos import DIGITS, TrainingPhotos
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import file_digest
from cvlnm.files.text import read_json, write_json
from cvlnm.store.step import checkpoints_of
from tests.helpers.planning import request_for
from tests.helpers.workflow import make, run_workflow

COLOURS = ("red", "green", "blue", "white")
SPLITS = ["train"] * 16 + ["val"] * 4 + ["test"] * 4
MODEL = Path("results/cvlnm/model")
PRESET = {
    "base": "own.yaml",
    "data": {"captions": "captions.csv", "images": "photos"},
    "grid": {"backbone": "test_vit", "pretrained": False, "image_size": 32, "side": 2},
    "features": {"shards": 1},
    "text": {"language": "eo"},  # So no tagger is loaded.
    "model": {
        "drafter": "updown",
        "deliberate": False,
        "updown": {"width": 32, "region_width": 32},
        "deliberator": {"width": 16},
    },
    "xe": {"epochs": 6, "warm_up": 0, "batch_images": 4, "learning_rate": 0.01},
    "scst": {"epochs": 0},
}


def write_cards(caption=lambda n: f"a plain {COLOURS[n % 4]} card", colours=COLOURS, splits=SPLITS):
    Path("photos").mkdir(exist_ok=True)
    for n in range(len(splits)):
        Image.new("RGB", (40 + n, 40), colours[n % len(colours)]).save(f"photos/{n}.png")
    rows = (f"{n}.png,{caption(n)},{split}\n" for n, split in enumerate(splits))
    Path("captions.csv").write_text("image,caption,split\n" + "".join(rows))


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_cards()
    write_json(Path("mine.yaml"), PRESET)


def request(target=MODEL, **overrides):
    return request_for([Path("mine.yaml")], overrides, [str(target)])


def train(**overrides):
    return make("scst", **overrides)


def check(**overrides):
    return run_workflow([Path("mine.yaml")], overrides, [MODEL]).plans["cvlnm"]["learning"]


def publish(**overrides):
    run_workflow([Path("mine.yaml")], {"smoke_test": True} | overrides, [MODEL])


def as_the_second_release(step, run):
    """It named a run on a class token like one without, and its ledger had an earlier format."""
    write_json(step.folder / "checkpoints.json", run.name)
    ledger = step.store / "ledger.json"
    write_json(ledger, read_json(ledger) | {"format": 2})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"xe": {"learning_rate": 1.5}}, r"XE diverged.*Lower xe\.learning_rate"),
        (
            {
                "model": {"deliberate": True},
                "xe": {"deliberator_epochs": 3, "part_rates": {"deliberator": 3}},
            },
            r"deliberator's training diverged.*xe\.part_rates",
        ),
        (
            {"scst": {"epochs": 2, "learning_rate": 3, "keep": "last"}},
            r"SCST diverged.*Lower scst\.learning_rate",
        ),
        ({"xe": {"learning_rate": 1e-7}}, r"learnt nothing.*frequencies.*Raise xe\.epochs"),
    ],
)
def test_a_failed_training_is_refused_with_its_cause(overrides, message):
    with pytest.raises(CvlnmError, match=rf"(?s){message}.*smoke_test"):
        check(**overrides)


def test_a_model_that_cannot_tell_its_photos_apart_is_refused():
    write_cards(colours=["grey"])
    with pytest.raises(CvlnmError, match="no better from that photo than from another"):
        check()


def test_a_model_whose_gain_does_not_carry_over_is_refused():
    def caption(n):
        return f"a plain {COLOURS[n % 4 if n < 16 else n // 4 % 4]} card"

    write_cards(caption, splits=["train"] * 16 + ["val"] * 160 + ["test"] * 2)
    with pytest.raises(CvlnmError, match="only memorised"):
        check()


def test_thirty_real_captions_are_refused(shared_data):
    lines = (shared_data / "flickr8k/Flickr8k.token.txt").read_text().splitlines()[::5]
    pairs = [line.split("#0\t") for line in lines]
    pairs = [pair for pair in pairs if (shared_data / "flickr8k/images" / pair[0]).exists()][:30]
    Path("real.tsv").write_text("image\tcaption\n" + "".join(f"{x}\t{y}\n" for x, y in pairs))
    with pytest.raises(CvlnmError, match=r"captions are too few.*start_from"):
        check(data={"captions": "real.tsv", "images": str(shared_data / "flickr8k/images")})


@pytest.mark.parametrize("val", [[16, 20], [16, 17, 18, 19]], ids=["alike", "unlike"])
def test_a_sound_small_training_passes_however_few_photos_validate_it(val):
    write_cards(splits=["train" if n < 16 else "val" if n in val else "test" for n in range(24)])
    assert check(scst={"epochs": 1}).is_finished


def test_a_smoke_test_skips_the_check_and_keeps_the_keys():
    def needed(**overrides):
        return {x.id for step in request(**overrides).ask([str(MODEL)]) for x in step.ancestry}

    (skipped,) = needed() ^ needed(smoke_test=True)
    assert skipped.startswith("learning/")


def test_each_member_of_an_ensemble_is_checked():
    experiments = {"other": {"seed": 1}, "both": {"members": ["cvlnm", "other"]}}
    asked = request("results/both/model", experiments=experiments)
    checks = {step for step in asked.ask(["results/both/model"]) if step.name == "learning"}
    assert checks == {asked.plans[name]["learning"] for name in ("cvlnm", "other")}


def test_a_training_with_a_class_token_has_checkpoints_of_its_own(capsys):
    runs = [train(grid={"class_token": x}, xe={"epochs": 1}) for x in (False, True)]
    assert len({checkpoints_of(step.folder) for step in runs}) == 2
    assert len({(x.folder / "model" / "weights.safetensors").read_bytes() for x in runs}) == 2
    own = checkpoints_of(runs[1].folder)
    shutil.rmtree(own)
    as_the_second_release(runs[1], checkpoints_of(runs[0].folder))
    again = train(grid={"class_token": True}, xe={"epochs": 1})
    assert f"{again.id} of an earlier release shared its checkpoints" in capsys.readouterr().err
    assert checkpoints_of(again.folder) == own
    assert list(own.glob("*.pt"))


def test_a_released_run_with_a_class_token_keeps_its_checkpoints():
    step = train(grid={"class_token": True}, xe={"epochs": 1})
    run = checkpoints_of(step.folder)
    (run / "mark").touch()
    as_the_second_release(step, run.rename(run.with_name(run.name.rpartition("-")[0])))
    longer = train(grid={"class_token": True}, xe={"epochs": 2})
    assert (checkpoints_of(longer.folder) / "mark").exists()


@pytest.mark.parametrize(
    ("name", "section", "change"),
    [
        ("grid.json", "settings", {"class_token": True}),
        ("config.json", "model_args", {"act_layer": "relu"}),
    ],
)
def test_an_extractor_with_other_settings_is_refused(name, section, change):
    publish(xe={"epochs": 1})
    file = shutil.copytree(MODEL, Path("model")) / "extractor" / name
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    Captioner.load("model")
    content = read_json(file)
    write_json(file, content | {section: content[section] | change})
    with pytest.raises(CvlnmError, match=f"{name} is not the file that this model was trained"):
        Captioner.load("model")
    for setting in ("start_from", "trained_model"):
        with pytest.raises(CvlnmError, match=f"{setting}: .*{name} is not the file"):
            request("results/cvlnm/metrics.json", **{setting: "model"})


def test_a_model_folder_has_no_private_path_and_can_still_be_tuned(tmp_path):
    backbone, network = tmp_path / "a secret, Dr. Roe's/net", timm.create_model("test_vit")
    config = {"architecture": "test_vit", "pretrained_cfg": network.pretrained_cfg}
    write_json(backbone / "config.json", config)
    save_file(network.state_dict(), backbone / "model.safetensors")
    grid = {"backbone": str(backbone), "pretrained": True, "image_size": 160}
    unused = {"language_model": {"name": str(backbone)}}
    publish(grid=grid, xe={"epochs": 1}, model=unused, scoring={"ratings": str(backbone)})
    for file in filter(Path.is_file, MODEL.rglob("*")):
        assert not any(x in file.read_bytes() for x in (b"secret", b"Roe", bytes(tmp_path))), file
    shutil.copytree(MODEL, "model")
    assert train(start_from="model", grid=grid, xe={"epochs": 1}).is_finished


def digests_of(numbers):
    return {file_digest(Path(f"photos/{n}.png"))[:DIGITS] for n in numbers}


def test_a_model_lists_its_training_photos_and_is_never_scored_on_them():
    publish(xe={"epochs": 1})
    assert TrainingPhotos.load(MODEL) == TrainingPhotos(digests_of(range(16)))
    assert "`training_photos.json` has digests" in (MODEL / "README.md").read_text()
    shutil.copytree(MODEL, "model")

    write_cards(splits=["val", "test"] * 4 + ["train"] * 10 + ["val", "test"] * 3)
    for setting in ("trained_model", "start_from"):
        photos = load_photos(make("photos", "scores", **{setting: "model"}).folder / "photos.json")
        assert {x.file for x in photos if x.split != "train"} == {f"{n}.png" for n in range(18, 24)}

    publish(start_from="model", xe={"epochs": 1})
    assert TrainingPhotos.load(MODEL) == TrainingPhotos(digests_of(range(18)))


def test_the_table_of_ngrams_is_published_only_for_consensus():
    publish(decoding={"consensus": 4})
    assert "`rarity.safetensors`" in (MODEL / "README.md").read_text()
    assert Captioner.load(MODEL).caption("photos/0.png").caption.startswith("a plain red")
    publish()
    assert not list(MODEL.parent.rglob("rarity.safetensors"))
    write_json(shutil.copytree(MODEL, Path("model")) / "decoding.json", {"consensus": 4})
    with pytest.raises(CvlnmError, match=r"publish the model again with decoding\.consensus"):
        Captioner.load("model")
    with pytest.raises(CvlnmError, match=r"trained_model: .*Set decoding\.consensus to 0"):
        request("results/cvlnm/metrics.json", trained_model="model")


@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_all_that_is_written_follows_the_umask(umask):
    before = os.umask(umask)
    try:
        publish(xe={"epochs": 1})
        modes = {x: stat.S_IMODE(x.stat().st_mode) for x in Path("results").rglob("*")}
        for file in Path("results/store").rglob("*.safetensors"):
            file.chmod(0o600)  # As earlier releases left them.
        shutil.rmtree(MODEL)
        publish(xe={"epochs": 1})
        modes |= {x: stat.S_IMODE(x.stat().st_mode) for x in MODEL.rglob("*")}
    finally:
        os.umask(before)
    assert [
        x for x, mode in modes.items() if mode != (0o777 if x.is_dir() else 0o666) & ~umask
    ] == []
