"""`cvlnm caption --output`."""

import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from typer.testing import CliRunner

from cvlnm.captioner import BATCH_IMAGES
from cvlnm.cli import app
from cvlnm.data import xmp
from cvlnm.data.captions import read_entries
from cvlnm.data.images import read_image
from cvlnm.data.names import find_renamed
from cvlnm.settings.data import ColumnSettings
from tests.helpers.grid_models import STORED, save_photos
from tests.helpers.published import cvlnm

MODEL = STORED / "format-1/timm"
OUTPUTS = ["out.csv", "out.jsonl", "out.PARQUET", "txt", "xmp"]
EDITED = f"""<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="{xmp.RDF}"><rdf:Description xmlns:dc="{xmp.DESCRIPTION[0]}" xmlns:e="urn:editor"
e:Exposure="+0.5"><dc:description><rdf:Alt><rdf:li xml:lang="x-default">My own words.</rdf:li>
</rdf:Alt></dc:description></rdf:Description></rdf:RDF></x:xmpmeta>"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(output, *options, model=MODEL):
    arguments = ["caption", model, "photos", "--output", output, *options]
    return CliRunner().invoke(app, list(map(str, arguments)))


def as_training_reads(output):
    """Return the pairs of a photo's name below photos/ and its caption."""
    columns = ColumnSettings(caption="xmp" * (output == "xmp"))
    entries = read_entries(Path(output if "." in output else "photos"), columns)
    renamed = find_renamed([entry.file for entry in entries], Path("photos"))
    return sorted((*renamed.get(x.file, [x.file]), *x.references) for x in entries)


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_command_that_is_stopped_twice_captions_each_photo_once(output, monkeypatch):
    photos = save_photos(Path("photos"), 2 * BATCH_IMAGES + 9)
    before = [photo.read_bytes() for photo in photos]
    printed = json.loads(cvlnm("caption", MODEL, "photos", "--json"))
    stops, read = [photos[-1], photos[BATCH_IMAGES + 20]], []

    def read_or_stop(path):
        if stops and path == stops[-1]:
            raise KeyboardInterrupt(stops.pop())
        read.append(path)
        return read_image(path)

    monkeypatch.setattr("cvlnm.data.images.read_image", read_or_stop)
    assert [bool(write(output).exit_code) for _ in range(3)] == [True, True, False]
    assert read.count(photos[0]) == read.count(photos[-1]) == 1
    assert as_training_reads(output) == [(Path(x["image"]).name, x["caption"]) for x in printed]
    assert "73 photos had a caption already" in write(output, model="not even loaded").stderr
    assert [photo.read_bytes() for photo in photos] == before


@pytest.mark.parametrize("output", OUTPUTS)
def test_given_text_stays_text_and_is_replaced_only_when_asked(output):
    first, second, third = save_photos(Path("photos"), 3)
    texts = {first.name: '=1+1, "a" <b> & é', "-x.png": "'@ the beach"}
    second.rename("photos/-x.png")
    Path("mine.json").write_text(json.dumps([{"image": k, "caption": x} for k, x in texts.items()]))
    assert write(output, "--given", "mine.json").exit_code == write(output).exit_code == 0
    assert (found := dict(as_training_reads(output))).pop(third.name) and found == texts
    if output == "out.csv":
        table = pd.read_csv(output)
        assert not table["caption"].str.startswith(("=", "@")).any()
        assert table["confidence"].isna().tolist() == [True, True, False]
    assert write(output, "--overwrite").exit_code == 0
    assert len(again := as_training_reads(output)) == 3 and not {*again} & {*texts.items()}


def test_a_blank_row_is_filled_and_a_corrected_one_is_kept():
    save_photos(Path("photos"), 2)
    Path("out.csv").write_text(
        "image,caption,confidence\nphotos/00.png,,\n\nphotos/01.png,Mine.,0.5"
    )
    assert write("out.csv").exit_code == 0
    (_, filled), kept = as_training_reads("out.csv")
    assert filled and kept == ("01.png", "Mine.")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("out.csv", "image;caption;confidence\n"),
        ("out.csv", "image,caption,confidence\n00.png,A dog.,0.5,my note\n"),
        ("out.jsonl", '{"image": "00.png", "caption": "A dog.", "note": 1}\n'),
        ("out.parquet", "No table."),
        ("photos/00.xmp", "No XML."),
        ("out.xlsx", "A workbook."),
    ],
)
def test_another_file_is_never_written_over(name, content):
    save_photos(Path("photos"), 1)
    Path(name).write_text(content)
    result = write("xmp" if name.endswith("xmp") else name, "--overwrite")
    assert result.exit_code == 1 and result.stderr.startswith("Error: ")
    assert Path(name).read_text() == content


def test_an_editors_xmp_gains_alt_text_and_loses_nothing():
    save_photos(Path("photos"), 1)
    (file := Path("photos/00.png.xmp")).write_text(EDITED)
    assert write("xmp").exit_code == 0 and sorted(os.listdir("photos")) == ["00.png", file.name]  # noqa: PTH208
    (description,) = ElementTree.parse(file).iter(f"{{{xmp.RDF}}}Description")
    texts = {x.tag.partition("}")[2]: "".join(x.itertext()).strip() for x in description}
    assert (
        description.attrib == {"{urn:editor}Exposure": "+0.5"} and "<?xpacket" in file.read_text()
    )
    assert texts.pop("description") == "My own words." and texts.pop("AltTextAccessibility")


def test_photos_of_one_stem_get_a_file_each():
    (photo,) = save_photos(Path("photos"), 1)
    read_image(photo).save("photos/00.jpg")
    assert write("txt").exit_code == 0
    assert [name for name, _ in as_training_reads("txt")] == ["00.jpg", "00.png"]


def test_equal_names_in_two_folders_are_two_photos():
    for folder in ("photos", "more"):
        save_photos(Path(folder), 1)
        cvlnm("caption", MODEL, folder, "--output", "out.csv")
    assert pd.read_csv("out.csv")["image"].tolist() == ["photos/00.png", "more/00.png"]
