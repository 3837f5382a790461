"""What is downloaded, and what that does to the keys. Only loopback is ever asked for a file."""

import hashlib
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.plan.inputs import Inputs
from tests.helpers.loopback import zipped
from tests.helpers.planning import CONFIG, request_for
from tests.helpers.workflow import run_workflow

ARCHIVE = Path("data/downloads/objects.json.zip")
ORIGINAL, OTHER = (zipped({"objects.json": text}) for text in ("original", "other"))
METRIC_ROWS = {"coco_annotations", "chair_synonyms", "word_vectors", "stop_words"}
METRIC_ROWS |= {"spice", "spice_models"}
MAIN_ROWS = (
    {"karpathy", "coco_train", "coco_val", "imagenet_weights", "conceptnet"}
    | {
        f"visual_genome_{part}"
        for part in ("images", "images2", "image_data", "objects", "attributes")
    }
    | METRIC_ROWS
)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def request(*targets, preset="coco.yaml", **overrides):
    return request_for([CONFIG / preset], overrides, targets)


def step(request, name="scores"):
    return request.plans["cvlnm"][name]


def rows(request, name="scores"):
    makers = [maker for earlier in step(request, name).ancestry for maker in earlier.downloads]
    return {maker.choices["row"] for maker in makers if maker.name == "download"}


def place(path, content=b"mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def run(target, downloads, *flags):
    return run_workflow([CONFIG / "coco.yaml"], {"downloads": downloads}, [target], flags)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Objects:
    """The row of Visual Genome's objects, without its checksum, served on loopback."""

    def __init__(self, server):
        self.url = f"{server.url}/{ARCHIVE.name}"
        server.files[ARCHIVE.name] = ORIGINAL

    def downloads(self, **row):
        return {"visual_genome_objects": {"url": self.url, "sha256": None, **row}}

    def key(self, **row):
        return step(request(downloads=self.downloads(**row))).key

    def download(self, **row):
        done = run("download_visual_genome_objects", self.downloads(**row), "--force")
        folder = done.downloads.steps["visual_genome_objects"].folder
        return (folder / "data/objects.json").read_text()


@pytest.fixture
def objects(server):
    return Objects(server)


def test_only_what_a_target_needs_is_downloaded():
    assert rows(request()) == MAIN_ROWS
    assert rows(request(), "corpus") == {"karpathy"}
    assert rows(request(), "test2014/captions") - MAIN_ROWS == {"coco_test", "coco_test_list"}
    assert rows(request(preset="coco-official.yaml")) == MAIN_ROWS - {"karpathy"}


def test_only_a_list_of_words_is_trusted_on_its_first_download():
    unpinned = [x.file_name for x in step(request()).settings.downloads.values() if not x.sha256]
    assert unpinned == ["object_alias.txt"]


def test_both_splits_share_their_downloads():
    official = request(preset="coco-official.yaml").downloads.steps["coco_train"]
    assert official.folder == request().downloads.steps["coco_train"].folder


@pytest.mark.parametrize(
    ("file", "data", "spared"),
    [
        ("visual_genome/objects.json", {}, {"visual_genome_objects"}),
        ("coco/images/train2014/1.jpg", {}, {"coco_train"}),
        ("coco/images/test2014/1.jpg", {}, set()),
        ("coco/train2014/1.jpg", {"images": "coco"}, {"coco_train", "coco_val"}),
        ("visual_genome/images/1.jpg", {}, {"visual_genome_images", "visual_genome_images2"}),
        ("my.db", {"conceptnet": "my.db"}, {"conceptnet"}),
    ],
)
def test_what_the_user_has_is_not_downloaded_and_counts_by_content(file, data, spared):
    place(f"data/{file}")
    mine = request(data=data)
    assert rows(mine) == MAIN_ROWS - spared
    place(f"data/{file}", b"changed")
    assert (step(request(data=data)).key != step(mine).key) == bool(spared)


def test_the_users_half_of_the_photos_is_linked_to_the_downloaded_half(server):
    place("data/coco/images/train2014/1.jpg")
    server.files["val2014.zip"] = zipped({"val2014/2.jpg": "fetched"})
    row = {"url": f"{server.url}/val2014.zip", "sha256": None}
    small = {"photos": 1, "size": 0}
    # No other download is needed for the links, so nothing but loopback is asked.
    overrides = {
        "downloads": {"coco_val": row | small, "coco_train": small},
        "grid": {"backbone": "test_vit"},
    }
    _, links = step(request(**overrides), "features").downloads
    folder = links.folder / "data"
    run_workflow([CONFIG / "coco.yaml"], overrides, ["features"], ["--until", "link_parts"])
    assert (folder / "train2014/1.jpg").samefile("data/coco/images/train2014/1.jpg")
    assert (folder / "val2014/2.jpg").read_text() == "fetched"


def test_a_path_that_no_row_provides_is_still_missed():
    with pytest.raises(CvlnmError, match="no folder data/elsewhere"):
        request(data={"images": "elsewhere"})


@pytest.mark.parametrize("checksum", [None, sha256(ORIGINAL)])
def test_keys_are_the_same_before_a_download_after_it_and_without_its_archive(objects, checksum):
    before = objects.key(sha256=checksum)
    assert objects.download(sha256=checksum) == "original"
    assert objects.key(sha256=checksum) == objects.key(sha256=sha256(ORIGINAL)) == before
    ARCHIVE.unlink()
    assert objects.key(sha256=checksum) == before


def test_a_mirror_keeps_the_keys_only_where_a_checksum_vouches_for_it(objects):
    mirror, checksum = objects.url.replace("/objects", "/mirror/objects"), sha256(ORIGINAL)
    assert objects.key(url=mirror, sha256=checksum) == objects.key(sha256=checksum)
    assert objects.key(url=mirror) != objects.key()
    assert objects.key(sha256=sha256(OTHER)) != objects.key(sha256=checksum)


def test_another_archive_under_the_same_name_gets_other_keys(objects, server):
    objects.download()
    before = objects.key()
    place(ARCHIVE, OTHER)
    after = objects.key()
    assert objects.download() == "other"
    assert objects.key() == after != before
    assert len(server.requests) == 1


def test_a_file_that_changed_on_its_server_is_not_taken_for_the_first(objects, server):
    objects.download()
    ARCHIVE.unlink()
    server.files[ARCHIVE.name] = OTHER
    with pytest.raises(CvlnmError, match=f"{sha256(ORIGINAL)} was expected from its first use"):
        objects.download()


def test_a_failed_checksum_keeps_the_file_and_says_what_was_expected(objects):
    found, expected = sha256(ORIGINAL), sha256(OTHER)
    message = rf"{ARCHIVE}.*{found}.*{expected} was expected.*visual_genome_objects\.sha256"
    with pytest.raises(CvlnmError, match=message):
        objects.download(sha256=expected)
    assert ARCHIVE.read_bytes() == ORIGINAL
    assert objects.download(sha256=found) == "original"


def test_an_error_page_does_not_become_the_expected_content(objects):
    place(ARCHIVE, b"<html>Moved</html>")
    with pytest.raises(CvlnmError, match="not a sound zip"):
        objects.download()
    ARCHIVE.unlink()
    assert objects.download() == "original"


def test_the_metrics_files_can_be_asked_for_by_their_paths():
    inputs = Inputs(request().plans["cvlnm"])
    sources = {
        "spice": inputs.named_folder("a setting", "spice"),
        "word_vectors": inputs.named_file("a setting", "wmd/word2vec-google-news-300.gz"),
        "chair_synonyms": inputs.named_file("a setting", "chair/synonyms.txt"),
        "coco_annotations": inputs.coco_file("instances_val2014.json"),
    }
    assert {row: source.made_by[0].choices["row"] for row, source in sources.items()} == {
        row: row for row in sources
    }


@pytest.mark.parametrize(
    ("downloads", "message"),
    [
        ({"karpathy": {"sha265": None}}, "Did you mean sha256"),
        ({"karpathy": {"sha256": "abc"}}, r"downloads\.karpathy\.sha256 cannot be"),
        ({"karpaty": {"sha256": None}}, r"downloads\.karpaty\.url is missing"),
        ({"karpathy": {"url": "--help"}}, r"downloads\.karpathy\.url cannot be"),
        ({"karpathy": {"url": "http://127.0.0.1/"}}, "must end in a file's name"),
        ({"karpathy": {"url": "http://127.0.0.1/images.zip"}}, r"both fetch images\.zip"),
        ({"spice": {"url": "maven:stanford-corenlp:3.6.0"}}, r"downloads\.spice\.url cannot be"),
        ({"spice": {"sha256": None}}, "first copy cannot be trusted"),
        ({"my row": {"url": "http://127.0.0.1/a", "folder": "a"}}, "rename 'my row'"),
    ],
)
def test_a_bad_row_is_named(downloads, message):
    with pytest.raises(CvlnmError, match=message):
        request(downloads=downloads)


def test_an_experiment_cannot_have_downloads_of_its_own():
    switches = {"downloads": {"karpathy": {"sha256": None}}}
    write_json(Path("mine.yaml"), {"base": "coco.yaml", "experiments": {"odd": switches}})
    with pytest.raises(CvlnmError, match="odd: all experiments share downloads"):
        request_for([Path("mine.yaml")], {}, ["results/odd/metrics.json"])


def test_the_test_server_needs_coco():
    with pytest.raises(CvlnmError, match=r"data\.annotations is not set.*coco\.yaml"):
        request("results/cvlnm/test_server.zip", preset="tiny.yaml")
