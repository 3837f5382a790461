from random import Random

import pytest

from cvlnm.data.archives import fetch, unpack
from cvlnm.errors import CvlnmError
from tests.helpers.loopback import zipped

CONTENT = Random(0).randbytes(5_000_000)


def test_a_cut_download_goes_on_from_where_it_was(server, tmp_path):
    server.files["a.zip"], server.cut_once = CONTENT, {"a.zip"}
    fetch(f"{server.url}/a.zip", path := tmp_path / "my $HOME; data" / "-a.zip")
    assert path.read_bytes() == CONTENT
    first, second = server.starts("a.zip")
    assert first == 0 < second


def test_a_cut_download_starts_again_if_the_server_ignores_ranges(server, tmp_path):
    server.files["a.zip"], server.cut_once, server.ignore_ranges = CONTENT, {"a.zip"}, {"a.zip"}
    fetch(f"{server.url}/a.zip", tmp_path / "a.zip")
    assert (tmp_path / "a.zip").read_bytes() == CONTENT
    assert any(server.starts("a.zip"))


@pytest.mark.parametrize("ignores_ranges", [False, True])
def test_the_next_run_finishes_a_failed_download(server, tmp_path, ignores_ranges):
    url, path = f"{server.url}/a.zip", tmp_path / "a.zip"
    server.files["a.zip"], server.cut_once, server.gone_after_cut = CONTENT, {"a.zip"}, {"a.zip"}
    with pytest.raises(CvlnmError, match=r"a\.zip could not be downloaded.*put the file at"):
        fetch(url, path)
    assert not path.exists()

    server.files["a.zip"], server.requests = CONTENT, []
    server.ignore_ranges = {"a.zip"} if ignores_ranges else set()
    fetch(url, path)
    assert path.read_bytes() == CONTENT
    assert any(server.starts("a.zip"))


def test_a_file_that_is_there_is_not_fetched(server, tmp_path):
    (path := tmp_path / "a.zip").write_text("mine")
    fetch(f"{server.url}/a.zip", path)
    assert (path.read_text(), server.requests, list(tmp_path.iterdir())) == ("mine", [], [path])


def test_a_broken_link_is_not_replaced(server, tmp_path):
    (path := tmp_path / "a.zip").symlink_to("unmounted/a.zip")
    with pytest.raises(CvlnmError, match=r"links to a missing unmounted/a\.zip"):
        fetch(f"{server.url}/a.zip", path)
    assert path.is_symlink()


def test_a_missing_aria2_is_named(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CvlnmError, match="aria2 is installed"):
        fetch(f"{server.url}/a.zip", tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("script", "message"), [("", "Maven is installed"), ("exit 3", "Maven's exit status is 3")]
)
def test_a_missing_or_failing_maven_is_named(tmp_path, monkeypatch, script, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    if script:
        (tmp_path / "mvn").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "mvn").chmod(0o755)
    with pytest.raises(CvlnmError, match=f"maven:a:b:1 .*{message}.*put the file at"):
        fetch("maven:a:b:1", tmp_path / "downloads/b-1.jar")
    assert not list(tmp_path.glob("downloads/b-1.jar*"))


def test_only_the_members_are_unpacked_under_their_last_names(tmp_path):
    files = {"a/list.json": "1", "a/other.json": "2", "val/": "", "val/x.jpg": "3", "val2/y": "4"}
    (tmp_path / "a.zip").write_bytes(zipped(files))
    unpack(tmp_path / "a.zip", ["a/list.json", "val"], out := tmp_path / "out")
    found = {str(f.relative_to(out)): f.read_text() for f in out.rglob("*") if f.is_file()}
    assert found == {"list.json": "1", "val/x.jpg": "3"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Sign in</html>", "not a sound zip"),
        (zipped({"x": "sound text"}).replace(b"sound", b"wrong"), "not a sound zip.*CRC"),
        (zipped({"y": ""}), "holds no x"),
    ],
    ids=["a web page", "a changed byte", "another archive"],
)
def test_a_bad_archive_is_named(tmp_path, content, message):
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(CvlnmError, match=rf"a\.zip.*{message}"):
        unpack(tmp_path / "a.zip", ["x"], tmp_path / "out")


def test_one_member_is_not_unpacked_over_another(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"a/list.json": "1", "b/list.json": "2"}))
    with pytest.raises(CvlnmError, match=r"both be unpacked as list\.json"):
        unpack(tmp_path / "a.zip", ["a/list.json", "b/list.json"], tmp_path / "out")
