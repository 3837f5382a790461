"""Stores as the earlier releases left them. `tests/stored` shows that their keys are today's."""

import json
import re
import shutil
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.plan.keys import FORMER_DEFAULTS
from cvlnm.settings.dotted import merge, nested
from cvlnm.store.inventory import inventory, superseded
from cvlnm.store.ledger import FORMAT, Ledger
from cvlnm.store.step import RUN_POINTER, checkpoints_of
from cvlnm.store.training import CLASS_TOKEN
from tests.helpers.planning import CONFIG, TRAINING, begin, finish

STORE = Path("results/store")
RELEASED = Path(__file__).parents[1] / "stored/format-1"
FIELDS = {1: ["dataset", "settings", "run", "reads"]}
FIELDS[2] = [*FIELDS[1], "version", "sources", "redone_at"]
GRID = {"backbone": "test_vit", "pretrained": False, "side": 2}
COCO = CONFIG / "coco.yaml"
either_release = pytest.mark.parametrize("release", FIELDS)


@pytest.fixture(autouse=True)
def room_for_coco(monkeypatch):
    monkeypatch.setattr("cvlnm.plan.command.disk_faults", lambda *_: [])


def as_left_by(release):
    ledger = read_json(STORE / "ledger.json")
    steps = {name: {x: own[x] for x in FIELDS[release]} for name, own in ledger["steps"].items()}
    write_json(STORE / "ledger.json", {"format": release, "steps": steps, "uses": ledger["uses"]})
    (STORE / "source.json").unlink()


def stored(**options):
    finish(request := begin(**options))
    return request.plans[request.settings.experiment]


def contents():
    return {file: file.read_bytes() for file in STORE.rglob("*") if file.is_file()}


def results():
    """Return how many steps are finished, and what each checkpoint holds."""
    checkpoints = sorted(map(read_json, STORE.rglob("checkpoint.pt")))
    return len(list(STORE.rglob("made_with.json"))), checkpoints


@either_release
def test_a_sound_store_comes_up_to_date_and_nothing_runs_again(release, capsys):
    stored()
    as_left_by(release)
    before = contents()
    assert begin(is_dry=True).pending() == []
    assert contents() == before
    assert begin().pending() == []
    assert Ledger.of(STORE).format == FORMAT
    assert {x for x in before if contents()[x] != before[x]} == {STORE / "ledger.json"}
    assert "earlier release" not in capsys.readouterr().err


def test_the_first_releases_own_ledger_keeps_all_that_it_says():
    shutil.copytree(RELEASED / "store", STORE)
    before = read_json(STORE / "ledger.json")
    begin("corpus")
    after = read_json(STORE / "ledger.json")
    assert (after["format"], after["uses"]["my shapes"]) == (FORMAT, before["uses"]["my shapes"])
    assert all(own.items() <= after["steps"][x].items() for x, own in before["steps"].items())


@pytest.fixture
def coco():
    """Return the options of a command on COCO, which a store with the former defaults has run."""
    options = {"preset": COCO, "runtime": {"device": "cpu"}}
    stored(**options, **FORMER_DEFAULTS)
    return options


@either_release  # The second kept the defaults in a store that the first began.
def test_changed_defaults_are_listed_and_pinning_them_repeats_nothing(coco, release):
    as_left_by(release)
    begin("corpus", **coco)
    for is_dry in (True, False, False):
        with pytest.raises(CvlnmError, match='context was "h2" and is now "h1"') as error:
            begin(**coco, is_dry=is_dry)
    listed = re.findall(r"(\S+) was (\S+) and is now", str(error.value))
    old = nested({key: json.loads(value) for key, value in listed})
    assert old["object_branch"]["optimiser"] == "sgd"
    assert begin(**coco, **old).pending() == []


def test_a_new_default_that_is_given_trains_and_keeps_the_old_model(coco):
    as_left_by(1)
    (old,) = STORE.glob("xe/*")
    chosen = merge(FORMER_DEFAULTS, {"model": {"cvlnm": {"context": "h1"}}})
    assert finish(begin(**coco, **chosen)) == {*TRAINING, "learning"}
    assert checkpoints_of(old).exists()


def test_a_store_of_today_is_not_asked_about_defaults(coco):
    assert "object_branch" in finish(begin(**coco))


def test_defaults_are_not_asked_about_where_other_photos_make_it_train_anyway():
    former = {"model": {"cvlnm": {"context": "h2"}}}
    write_json(Path("mine.yaml"), {"demo": {"train": 9}, "grid": GRID})
    stored(preset="mine.yaml", **former)
    as_left_by(1)
    other = {"preset": "mine.yaml", "demo": {"train": 10}}
    finish(begin("corpus", **other))
    assert "xe" in finish(begin(**other))


def with_first_extractor(release, grid=GRID, **preparation):
    """The first release fed every backbone bicubic RGB, which suits timm's `test_vit`."""
    plan = stored(grid=grid)
    right = {"size": 160, "mean": [0.5] * 3, "deviation": [0.5] * 3}
    description = {"library": "timm", "preparation": right | preparation, "settings": grid}
    write_json(plan["extractor"].folder / "extractor/grid.json", {"format": 1, **description})
    as_left_by(release)
    return plan


def test_a_backbone_that_was_fed_rightly_stays():
    with_first_extractor(1)
    assert begin(grid=GRID).pending() == []


@either_release
def test_all_that_came_from_a_misfed_backbone_is_made_again_and_none_is_deleted(release, capsys):
    plan = with_first_extractor(release, mean=[0, 0, 0])
    before, kept = contents(), results()
    begin(grid=GRID, is_dry=True)
    assert f"{plan['extractor'].id} of an earlier release did not feed" in capsys.readouterr().err
    assert contents() == before
    assert begin("corpus", grid=GRID).pending() == []

    request = begin(grid=GRID)
    assert results() == kept
    for name in ("xe", "scst"):  # Other features give a training another folder.
        write_json(plan[name].folder / RUN_POINTER, f"{name}-new")
    wrong = {f"{step.id}-wrong" for step in request.pending()}
    runs = {f"checkpoints/{name}-{plan[name].key}" for name in ("xe", "scst")}
    assert {item.id for item in superseded(inventory(STORE.parent))} == wrong | runs
    assert finish(request) == {"extractor", "features", *TRAINING}
    assert begin(grid=GRID).pending() == []


def test_a_backbone_that_cannot_be_checked_is_named():
    with_first_extractor(1, grid := GRID | {"backbone": "not_in_timm"})
    with pytest.raises(CvlnmError, match=r"(?s)may have fed not_in_timm wrongly.*Run this once"):
        begin(grid=grid)


@either_release
def test_a_run_on_a_class_token_gets_todays_name_and_keeps_its_checkpoint(release):
    xe = stored(grid=(grid := GRID | {"class_token": True}))["xe"]
    as_left_by(release)
    name = checkpoints_of(xe.folder).name
    assert begin(grid=grid).pending() == []
    assert checkpoints_of(xe.folder).name == name + CLASS_TOKEN
    assert read_json(checkpoints_of(xe.folder) / "checkpoint.pt") == xe.id


@either_release
def test_runs_that_shared_their_checkpoints_are_both_made_again(release, capsys):
    grids = [GRID | {"class_token": x} for x in (False, True)]
    plain, with_token = (stored(grid=grid)["xe"] for grid in grids)
    sound = {"grid": GRID, "seed": 1}
    stored(**sound)
    write_json(with_token.folder / RUN_POINTER, (shared := checkpoints_of(plain.folder)).name)
    as_left_by(release)
    kept = results()
    assert begin(**sound).pending() == []
    assert f"{plain.id} of an earlier release shared its checkpoints" in capsys.readouterr().err
    assert (results(), shared.exists()) == (kept, False)
    assert [finish(begin(grid=grid)) for grid in grids] == [TRAINING] * 2
    assert [begin(grid=grid).pending() for grid in grids] == [[], []]
