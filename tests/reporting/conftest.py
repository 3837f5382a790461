import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.helpers.published import publish


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH; .ci/run installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(autouse=True)
def _two_experiments(tmp_path, monkeypatch):
    """Ten photos, each as wide as 10 plus its number. The last two have identical captions."""
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for number in range(10):
        Image.new("RGB", (10 + number, 10)).save(f"photos/{number}.jpg")
    old = {f"{n}.jpg": f"plain {n}" for n in range(10)}
    new = old | {f"{n}.jpg": f"fancy {n}" for n in range(8)}
    publish("baseline", old)
    publish("proposal", new, drafts=old)
