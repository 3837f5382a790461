"""Models by their name on the Hub, which a server on loopback stands in for."""

import json
import os
import subprocess
import sys
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import pytest
from PIL import Image

from cvlnm import Captioner, CvlnmError
from cvlnm.files.text import read_json
from tests.helpers.grid_models import STORED
from tests.helpers.published import cvlnm, refusal

FIRST, SECOND, FOREIGN = "1" * 40, "2" * 40, "3" * 40
REVISIONS = {"v1": FIRST, "main": SECOND, "foreign": FOREIGN}
SAMPLES = {FIRST: STORED / "format-1/timm", SECOND: STORED / "format-1/transformers"}
COMMITS = {
    commit: {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*.*")}
    | {"export.onnx": b"large"}
    for commit, folder in SAMPLES.items()
} | {FOREIGN: {"model.safetensors": b"large"}}
PHOTO = Image.radial_gradient("L")


class Hub(BaseHTTPRequestHandler):
    """It has the one repository me/mine."""

    def do_GET(self):
        self.server.asked.append(path := urlsplit(self.path).path)
        _, known, rest = path.partition("/me/mine/")
        if not known:
            return self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        kind, revision, name = [*rest.split("/", 2), ""][:3]
        if (files := COMMITS.get(commit := REVISIONS.get(revision, revision))) is None:
            return self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        ids = {file: sha1(content).hexdigest() for file, content in files.items()}
        if kind == "revision":
            siblings = [{"rfilename": file} for file in files]
            return self.answer(200, {"id": "me/mine", "sha": commit, "siblings": siblings})
        if kind == "tree":
            tree = [{"type": "file", "path": x, "size": len(files[x]), "oid": ids[x]} for x in ids]
            return self.answer(200, tree)
        if name not in files:
            return self.answer(404, b"", {"X-Error-Code": "EntryNotFound"})
        return self.answer(200, files[name], {"X-Repo-Commit": commit, "ETag": ids[name]})

    do_HEAD = do_GET

    def answer(self, status, body, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for header in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The library reads its environment at import, so its constants are set here too."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, url = [], f"http://127.0.0.1:{server.server_port}"
        server.environment = {"HF_ENDPOINT": url, "HF_HUB_CACHE": str(tmp_path / "cache")}
        for name, value in {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": tmp_path / "cache",
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        monkeypatch.chdir(tmp_path)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_each_revision_gives_its_own_model_and_then_works_offline(hub, monkeypatch):
    for offline in (False, True):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", offline)
        hub.asked.clear()
        for revision, commit in (("v1", FIRST), ("main", SECOND), (FIRST, FIRST)):
            result = Captioner.load("me/mine", revision=revision).caption(PHOTO)
            assert [result.draft, result.caption] == read_json(SAMPLES[commit] / "expected.json")
        assert bool(hub.asked) != offline
        assert not any("export.onnx" in path for path in hub.asked)


def test_the_command_takes_a_name_with_a_revision(hub):
    PHOTO.save("photo.png")
    (entry,) = json.loads(cvlnm("caption", "me/mine", "photo.png", "--revision", "v1", "--json"))
    assert [entry["draft"], entry["caption"]] == read_json(SAMPLES[FIRST] / "expected.json")


def test_hf_endpoint_names_the_hub(hub):
    code = "from cvlnm.files.hub import fetch_model; print(fetch_model('me/mine', 'v1', bool).name)"
    others = {name: x for name, x in os.environ.items() if not name.startswith("HF_")}
    environment = others | hub.environment | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.strip() == FIRST


def test_a_mistyped_path_makes_no_request(hub):
    assert "add --revision main" in refusal("caption", "me/mine", "photo.png")
    for path in ("results/cvlmn/model", "./me/mine", "modle", "/me/mine", "http://127.0.0.1/a"):
        assert "no whole model folder" in refusal("caption", path, "photo.png")
        assert "without a revision" in refusal("caption", path, "photo.png", "--revision", "main")
    with pytest.raises(CvlnmError, match="without a revision"):
        Captioner.load("me/mine", revision="")
    assert hub.asked == []


@pytest.mark.parametrize(
    ("name", "revision", "cause"),
    [
        ("me/other", "main", "RepositoryNotFound"),
        ("me/mine", "v9", "RevisionNotFound"),
        ("me/mine", "foreign", "EntryNotFound"),
    ],
)
def test_what_the_hub_lacks_is_named_and_no_weights_are_fetched(hub, name, revision, cause):
    with pytest.raises(CvlnmError, match=f"{name} .* revision {revision} .*{cause}.*Check the"):
        Captioner.load(name, revision=revision)
    assert not any("safetensors" in path for path in hub.asked)
