import json

import pytest
from typer.testing import CliRunner

from cvlnm.captioner import BATCH_IMAGES
from cvlnm.cli import app
from cvlnm.data.images import read_image
from tests.helpers.grid_models import STORED, save_photos
from tests.helpers.published import cvlnm

MODEL = STORED / "format-1/timm"


@pytest.mark.parametrize("options", [[], ["--json"], ["--json", "--count", "2"]])
def test_finished_captions_are_out_before_the_command_is_stopped(tmp_path, monkeypatch, options):
    *photos, last = save_photos(tmp_path / "photos", 2 * BATCH_IMAGES)
    whole = cvlnm("caption", MODEL, *photos[:BATCH_IMAGES], *options)

    def read(path):
        if path == last:
            raise KeyboardInterrupt
        return read_image(path)

    monkeypatch.setattr("cvlnm.data.images.read_image", read)
    stopped = CliRunner().invoke(app, ["caption", str(MODEL), str(last.parent), *options])
    assert stopped.exit_code != 0
    if options:
        assert json.loads(stopped.stdout + "]") == json.loads(whole)
        assert whole == json.dumps(json.loads(whole), indent=2) + "\n"
    else:
        assert stopped.stdout == whole


def test_without_a_readable_photo_the_list_is_empty(tmp_path):
    result = CliRunner().invoke(app, ["caption", str(MODEL), str(tmp_path / "no.jpg"), "--json"])
    assert (result.exit_code, json.loads(result.stdout)) == (1, [])
