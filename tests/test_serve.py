"""`cvlnm serve`, over real connections on loopback. No test looks at a time."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from io import BytesIO
from threading import Event, Thread
from types import SimpleNamespace

import httpx
import pytest
from fastapi.testclient import TestClient
from PIL import ExifTags, Image

from cvlnm.captioner import CaptionStream
from cvlnm.opening import open_model
from cvlnm.serving.app import build_app, weighted_word
from cvlnm.serving.batching import Batcher
from cvlnm.serving.server import address_of, listen, own_names, server_for
from cvlnm.serving.uploads import Limits
from tests.helpers.grid_models import save_grid_model, save_photos
from tests.helpers.published import cvlnm, refusal
from tests.helpers.toys import WORDS, toy_model

LIMITS = Limits(bytes=50_000, pixels=1_000_000, queue=64)
MARKUP = [f"<b>{word}</b>" for word in WORDS]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve") / "model"
    return save_grid_model(folder, [toy_model(words=MARKUP, seed=3, sharpen=3)], beam=3)


@pytest.fixture(scope="module")
def photos(model):
    return save_photos(model.with_name("photos"), 32)


class Gated:
    """The model, which notes each batch's size and waits while the gate is shut."""

    def __init__(self, model):
        parts = open_model(model, None, "cpu", "fp32", False)
        self.stream, self.sizes, self.gate = CaptionStream(*parts, weighted_word), [], Event()
        self.gate.set()

    def __call__(self, photos, explain):
        self.sizes.append(len(photos := list(photos)))
        assert self.gate.wait(60)
        return self.stream(photos, explain)


@contextmanager
def running(stream, limits=LIMITS, allowed=()):
    with listen("127.0.0.1", 0) as listener:
        server = server_for(build_app(stream, limits, own_names(listener, "127.0.0.1", allowed)))
        (thread := Thread(target=server.run, args=[[listener]])).start()
        try:
            with httpx.Client(base_url=address_of(listener), timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def client(model):
    with running(Gated(model)) as client:
        yield client


@pytest.fixture
def queued(monkeypatch):
    """Waits until so many photos have been handed to the batcher."""
    seen, real = [], Batcher.caption
    monkeypatch.setattr(Batcher, "caption", lambda *given: seen.append(1) or real(*given))

    def wait(count):
        deadline = time.monotonic() + 60
        while len(seen) < count and time.monotonic() < deadline:
            time.sleep(0.01)
        return len(seen)

    return wait


def encoded(image, kind="PNG", **options):
    image.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def test_32_clients_share_batches_and_each_gets_its_own_caption(model, photos, queued):
    expected = json.loads(cvlnm("caption", model, *photos, "--json"))
    assert len({entry["caption"] for entry in expected}) > 3
    (stream := Gated(model)).gate.clear()
    with running(stream) as client, ThreadPoolExecutor(32) as pool:
        asked = [
            pool.submit(client.post, f"/caption?explain={n % 2}", content=photo.read_bytes())
            for n, photo in enumerate(photos)
        ]
        assert queued(32) == 32
        stream.gate.set()
        for number, (request, entry) in enumerate(zip(asked, expected, strict=True)):
            answer = request.result().json()
            assert (answer["caption"], answer["draft"]) == (entry["caption"], entry["draft"])
            assert (answer["width"], "words" in answer) == (40 + number, number % 2)
            for word in answer.get("words", ()):
                assert max(right for _, _, right, _, _ in word["attention"]) == 40 + number
    assert len(stream.sizes) <= 2


def test_a_busy_service_refuses_bad_uploads_and_then_what_its_queue_cannot_hold(
    model, photos, queued
):
    (stream := Gated(model)).gate.clear()
    photo = photos[0].read_bytes()
    with running(stream, LIMITS._replace(queue=2)) as client, ThreadPoolExecutor(2) as pool:
        asked = [pool.submit(client.post, "/caption", content=photo)]
        queued(1)
        assert client.post("/caption", content=photo[:200]).status_code == 422
        asked.append(pool.submit(client.post, "/caption", content=photo))
        queued(2)
        refused = client.post("/caption", content=photo)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert client.get("/health").status_code == 200
        stream.gate.set()
        assert [request.result().status_code for request in asked] == [200, 200]
        assert client.post("/caption", content=photo).status_code == 200


def test_the_largest_photos_wait_for_room(model, photos):
    with (
        running(stream := Gated(model), LIMITS._replace(pixels=40 * 30)) as client,
        ThreadPoolExecutor(16) as pool,
    ):
        uploads = [photos[0].read_bytes()] * 16
        answers = pool.map(lambda photo: client.post("/caption", content=photo), uploads)
        assert {answer.status_code for answer in answers} == {200}
    assert max(stream.sizes) <= 4


def test_a_failed_batch_does_not_end_the_service(model, photos):
    stream, faults = Gated(model), [MemoryError()]

    def failing_once(*given):
        if faults:
            raise faults.pop()
        return stream(*given)

    with running(failing_once) as client:
        failed, later = (client.post("/caption", content=photos[0].read_bytes()) for _ in "12")
    assert (failed.status_code, later.status_code) == (500, 200)
    assert "failed with MemoryError" in failed.json()["detail"]


def test_a_form_and_a_turned_photo_give_the_plain_ones_answer(client, photos):
    plain = client.post("/caption", content=photos[0].read_bytes()).json()
    assert client.post("/caption", files={"image": photos[0].read_bytes()}).json() == plain
    (tags := Image.Exif())[ExifTags.Base.Orientation] = 6
    turned = encoded(Image.open(photos[0]).rotate(90, expand=True), exif=tags)
    assert client.post("/caption", content=turned).json() == plain


def test_bad_uploads_get_their_status_and_a_reason(client, photos, server):
    photo, large = photos[0].read_bytes(), bytes(LIMITS.bytes + 1)
    server.files["dog.png"], address = photo, f"{server.url}/dog.png"
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    for status, reason, upload in [
        (415, "no photo", {"content": b""}),
        (415, "no photo", {"content": b"%!PS-Adobe-3.0 EPSF-3.0"}),
        (415, "no photo", {"content": address}),
        (415, "no photo", {"json": {"url": address}, "params": {"url": address}}),
        (422, "damaged", {"content": photo[:200]}),
        (422, "damaged", {"content": encoded(Image.open(photos[0]), "JPEG")[:-60]}),
        (413, "50,000 bytes", {"content": large}),
        (413, "50,000 bytes", {"content": iter([large[:9], large])}),
        (413, "50,000 bytes", {"files": {"image": large}}),
        (413, "1,000,000 pixels", {"content": encoded(Image.new("1", (1001, 1000)))}),
        (413, "1,000,000 pixels", {"content": b"P5 60000 60000 255 "}),
        (400, "one file", {"files": {"image": (None, address)}}),
        (400, "one file", {"files": {"a": photo, "b": photo}}),
        (400, "one file", {"content": photo, "headers": form}),
    ]:
        answer = client.post("/caption", **upload)
        assert (answer.status_code, reason in answer.json()["detail"]) == (status, True), upload
    assert server.requests == []


@pytest.mark.parametrize(("length", "status"), [(10**12, 413), (1000, 408)])
def test_an_upload_that_never_comes_is_answered_and_frees_its_place(model, photos, length, status):
    with running(Gated(model), LIMITS._replace(queue=1, upload_seconds=0.2)) as client:
        connection = HTTPConnection(client.base_url.host, client.base_url.port)
        connection.request("POST", "/caption", headers={"Content-Length": length})
        assert connection.getresponse().status == status
        connection.close()
        assert client.post("/caption", content=photos[0].read_bytes()).status_code != 503


def test_the_command_listens_on_loopback_and_names_a_port_in_use(model, monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    assert cvlnm("serve", model, "--port", 0).startswith("Serving on http://127.0.0.1:")
    assert "--host is empty" in refusal("serve", model, "--host", "")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("serve", model, "--port", taken.getsockname()[1])


@pytest.mark.parametrize(
    ("headers", "refused"),
    [
        ({"Host": "LocalHost"}, None),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, None),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, None),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, None),
        ({"Host": "other.example"}, "Host"),
        ({"Host": "other.example", "Sec-Fetch-Site": "same-origin"}, "Host"),
        ({"Host": "localhost.other.example"}, "Host"),
        ({"Host": "[::1"}, "Host"),
        ({"Origin": "https://other.example"}, "Origin"),
        ({"Origin": "http://127.0.0.1.other.example", "Sec-Fetch-Site": "cross-site"}, "Origin"),
        ({"Origin": "null"}, "Origin"),
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, photos, headers, refused):
    answer = client.post("/caption", content=photos[0].read_bytes(), headers=headers)
    statuses = {answer.status_code, client.get("/", headers=headers).status_code}
    assert statuses == {403 if refused else 200}
    if refused:
        assert f"{refused} is {headers[refused]}," in answer.json()["detail"]
        assert "--allow-host" in answer.json()["detail"]


def test_the_command_allows_a_proxys_name_however_it_is_typed(model, monkeypatch):
    servers = []
    monkeypatch.setattr("uvicorn.Server.run", lambda server, _: servers.append(server))
    names = "--allow-host", "a.example", "--allow-host", "https://B.example:8443/"
    cvlnm("serve", model, "--port", 0, *names)
    client = TestClient(servers[0].config.app)
    for host, status in {"a.example": 200, "b.example": 200, "[::1]": 200, "example": 403}.items():
        headers = {"Host": host, "Origin": f"https://{host}"}
        assert client.get("/health", headers=headers).status_code == status


def test_on_a_network_any_name_is_answered_unless_some_are_given():
    listener = SimpleNamespace(getsockname=lambda: ("0.0.0.0", 8000))
    assert own_names(listener, "0.0.0.0", []) == []
    assert "a.example" in own_names(listener, "0.0.0.0", ["a.example"])
