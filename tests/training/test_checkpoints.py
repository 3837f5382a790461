"""What can happen to a checkpoint file, and what the run then does."""

import pytest
import torch

from cvlnm.errors import CvlnmError
from cvlnm.runtime.checkpoints import read_checkpoint
from tests.helpers.toy_training import Killed, interfere, kill, make_trainer


@pytest.fixture(scope="module")
def undisturbed(store, tmp_path_factory):
    return make_trainer(store).fit("XE", tmp_path_factory.mktemp("run"), 5)


@pytest.fixture
def latest(store, tmp_path):
    """Of a run that saved every step and was killed after its fifth."""
    with pytest.raises(Killed):
        interfere(make_trainer(store), 6, kill).fit("XE", tmp_path, 0)
    return tmp_path / "checkpoint.pt"


def flip_a_weight(content, path):
    weight = read_checkpoint(path)["model"]["drafter.output.weight"].numpy().tobytes()
    return content.replace(weight, bytes([weight[0] ^ 1]) + weight[1:])


def test_the_checkpoint_before_is_kept(latest):
    steps = [read_checkpoint(file)["step"] for file in (latest, latest.with_name("previous.pt"))]
    assert steps == [5, 4]


@pytest.mark.parametrize(
    "damage", [lambda whole, _: whole[: len(whole) // 2], lambda *_: b"", flip_a_weight]
)
def test_a_damaged_checkpoint_falls_back_with_a_warning(store, latest, undisturbed, caplog, damage):
    latest.write_bytes(damaged := damage(latest.read_bytes(), latest))
    assert make_trainer(store).fit("XE", latest.parent, 5) == undisturbed
    assert f"{latest} is damaged" in caplog.text
    assert latest.with_name("damaged.pt").read_bytes() == damaged


def test_a_kill_between_the_two_renames_loses_one_save(store, latest, undisturbed, caplog):
    latest.rename(latest.with_name("checkpoint.pt.partial"))
    assert make_trainer(store).fit("XE", latest.parent, 5) == undisturbed
    assert "damaged" not in caplog.text


def test_two_damaged_checkpoints_stop_the_run_every_time(store, latest):
    for file in latest.parent.glob("*.pt"):
        file.write_bytes(b"PK")
    for _ in range(2):
        with pytest.raises(CvlnmError, match=r"checkpoint\.pt is damaged.*backup, or move"):
            make_trainer(store).fit("XE", latest.parent, 5)


def test_a_full_disk_is_named_and_costs_no_checkpoint(store, latest, undisturbed):
    before = {file: file.read_bytes() for file in latest.parent.glob("*.pt*")}
    latest.with_name("checkpoint.pt.partial").symlink_to("/dev/full")
    with pytest.raises(CvlnmError, match=r"checkpoint\.pt cannot be written.*full.*Free some"):
        make_trainer(store).fit("XE", latest.parent, 5)
    assert {file: file.read_bytes() for file in latest.parent.glob("*.pt*")} == before
    assert make_trainer(store).fit("XE", latest.parent, 5) == undisturbed


def test_a_newer_checkpoint_is_refused_and_left_alone(store, latest):
    torch.save(read_checkpoint(latest) | {"format": 2}, latest)
    newer = latest.read_bytes()
    with pytest.raises(CvlnmError, match=r"checkpoint\.pt has format 2.*Upgrade"):
        make_trainer(store).fit("XE", latest.parent, 5)
    assert latest.read_bytes() == newer


def test_no_object_is_unpickled(store, latest):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(latest.with_name("ran")), "w")

    torch.save(read_checkpoint(latest) | {"progress": MakesAFile()}, latest)
    with pytest.raises(CvlnmError, match="other than tensors"):
        make_trainer(store).fit("XE", latest.parent, 5)
    assert not latest.with_name("ran").exists()
