"""`cvlnm serve` under concurrent clients, against `cvlnm caption` on the same photos."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path
from statistics import median
from unittest.mock import patch

import typer
from PIL import Image
from typer.testing import CliRunner

from cvlnm.cli import app
from cvlnm.data.names import is_photo, names_in
from cvlnm.opening import open_model

PHOTOS, CLIENTS, ROUNDS = 320, 32, 3


def main(model: Path, images: Path) -> None:
    """IMAGES is a folder of photos. Neither side's time includes starting or loading the model."""
    photos = [images / name for name in names_in(images) if is_photo(name)][:PHOTOS]
    uploads = [photo.read_bytes() for photo in photos]
    rates, errors, unlike = [], 0, 0
    with serving(model) as port, ThreadPoolExecutor(CLIENTS) as pool:
        by_command(model, photos[:8])
        list(pool.map(lambda upload: post(port, upload), uploads[:8]))
        for _ in range(ROUNDS):
            expected, of_command = by_command(model, photos)
            start = time.perf_counter()
            answers = list(pool.map(lambda upload: post(port, upload), uploads))
            rates.append((len(photos) / of_command, len(photos) / (time.perf_counter() - start)))
            errors += sum(status != 200 for status, _ in answers)
            unlike += sum(
                any(answer.get(key) != entry[key] for key in ("caption", "draft"))
                for (_, answer), entry in zip(answers, expected, strict=True)
            )
        command, service = map(median, zip(*rates, strict=True))
        distinct = len({entry["caption"] for entry in expected})
        print(f"{len(photos)} photos with {distinct} distinct captions, {ROUNDS} rounds")
        print(f"command: {command:.2f} photos/s")
        print(f"service: {service:.2f} photos/s, {service / command:.0%}, with {CLIENTS} clients")
        print(f"{errors} errors, {unlike} answers unlike the command's")

        bad = bad_uploads(uploads[0])
        load = pool.map(lambda upload: post(port, upload), uploads[:CLIENTS])
        for name, upload in bad.items():
            start = time.perf_counter()
            status, _ = post(port, upload)
            errors += status // 100 != 4
            print(f"{name}, under load: {status} in {1000 * (time.perf_counter() - start):.0f} ms")
        errors += sum(status != 200 for status, _ in load)
    raise typer.Exit(1 if errors or unlike else 0)


def by_command(model: Path, photos: list[Path]) -> tuple[list[dict], float]:
    """Return the command's entries and seconds, without the time of imports and of loading."""
    parts = open_model(model, None, "cpu", "fp32", False)
    with patch("cvlnm.opening.open_model", return_value=parts):
        start = time.perf_counter()
        result = CliRunner().invoke(app, ["caption", str(model), *map(str, photos), "--json"])
        seconds = time.perf_counter() - start
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), seconds


@contextmanager
def serving(model: Path) -> Iterator[int]:
    command = [sys.executable, "-c", "from cvlnm.cli import app; app()", "serve", model, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stdout.readline().rpartition(":")[2])
        finally:
            server.terminate()


def post(port: int, upload: bytes) -> tuple[int, dict]:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/caption", upload)
        response = connection.getresponse()
        body = response.read()
    return response.status, json.loads(body) if response.status == 200 else {}


def bad_uploads(photo: bytes) -> dict[str, bytes]:
    Image.new("1", (20_000, 10_000)).save(wide := BytesIO(), "PNG")
    return {
        "half a photo": photo[: len(photo) // 2],
        "text": b"no photo",
        "200 megapixels": wide.getvalue(),
        "100 MB": bytes(10**8),
    }


if __name__ == "__main__":
    typer.run(main)
