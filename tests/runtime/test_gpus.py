"""Claiming GPUs, with a script in the place of nvidia-smi."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.runtime.gpus import own_gpus
from tests.helpers.nvidia import install_nvidia_smi

VISIBLE = "CUDA_VISIBLE_DEVICES"


@pytest.fixture(autouse=True)
def three_gpus(tmp_path, monkeypatch):
    install_nvidia_smi(tmp_path, gpus="abc")
    monkeypatch.setattr("cvlnm.runtime.gpus.cuda_of_torch", lambda: "12.8")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(VISIBLE, "")  # So that it is restored.
    monkeypatch.delenv(VISIBLE)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def gpus_of_a_job(count):
    with own_gpus(count):
        return os.environ.pop(VISIBLE)


def test_jobs_get_different_gpus_and_wait_when_too_few_are_free():
    with ThreadPoolExecutor() as pool:
        with own_gpus(2):
            assert os.environ.pop(VISIBLE) == "GPU-a,GPU-b"
            assert gpus_of_a_job(1) == "GPU-c"
            waiting = pool.submit(gpus_of_a_job, 2)
            assert not wait([waiting], 0.3).done
        assert len(set(waiting.result().split(","))) == 2


@pytest.mark.parametrize(("given", "taken"), [("2,1", "GPU-c"), ("GPU-b", "GPU-b")])
def test_the_users_or_the_schedulers_choice_is_kept(given, taken):
    os.environ[VISIBLE] = given
    assert gpus_of_a_job(1) == taken


def test_too_few_gpus_or_no_driver_is_an_error(tmp_path):
    with pytest.raises(CvlnmError, match=r"4 processes .* offers 3.*runtime\.processes"):
        gpus_of_a_job(4)
    (tmp_path / "nvidia-smi").unlink()
    with pytest.raises(CvlnmError, match="finds no GPU"):
        gpus_of_a_job(1)
