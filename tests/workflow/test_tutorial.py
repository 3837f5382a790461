"""Follows docs/tutorial.md, with the commands and the files that the page itself gives."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
from PIL import Image

from cvlnm.files.text import write_json
from tests.workflow.conftest import ONE_PROCESS

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
COMMANDS = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
FILES = dict(re.findall(r"`(\S+)`:\n\n```(?:csv|yaml)\n(.*?)```", PAGE, re.DOTALL))
[FORM] = re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)

COLOURS = ("red", "green", "blue", "white")
WIDTHS = ("module", "hidden", "embedding", "attention", "controller")
# To save time, there are three trainings, no SCST and no tagger.
SMALL = {
    "experiments": {"baseline": {"seeds": []}, "revised": {"seeds": [0, 1]}},
    "data": {"conllu": "tags.conllu"},
    "tags": {"tagger": "conllu"},
    "grid": {"backbone": "convnext_atto", "pretrained": False, "image_size": 64, "side": 2},
    "features": {"shards": 1},
    "model": {"cvlnm": {f"{part}_width": 16 for part in WIDTHS}, "deliberator": {"width": 16}},
    "xe": {"epochs": 5, "warm_up": 0, "batch_images": 4, "learning_rate": 0.02},
    "scst": {"epochs": 0},
    "scoring": {"tokenizer": "simple", "meteor": False},
}


def as_nouns(caption):
    words = enumerate(re.findall(r"\w+", caption.lower()), start=1)
    return "".join(f"{n}\t{word}\t_\t_\tNN\t_\t_\t_\t_\t_\n" for n, word in words) + "\n"


def lay_out(folder):
    """The page's files, with more rows of captions and a photo for each name."""
    (folder / "photos").mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_text(content)
    cards = {f"{n}.jpg": COLOURS[n % 4] for n in range(28)}
    with (folder / "captions.csv").open("a") as captions:
        captions.writelines(f"{name},A plain {colour} card.\n" for name, colour in cards.items())
    rows = pd.read_csv(folder / "captions.csv")
    for name in rows["image"]:
        card = Image.new("RGB", (48, 40), cards.get(name, "grey"))
        card.save(folder / "photos" / name, comment=name)  # Or they would be copies.
    (folder / "tags.conllu").write_text("".join(map(as_nouns, rows["caption"].unique())))
    Image.new("RGB", (60, 45), "red").save(folder / "new.jpg")


def cells(markdown):
    """Of a table's header and rows."""
    header, _, *rows = re.findall(r"^\|(.*)\|$", markdown, re.MULTILINE)
    return [[cell.strip() for cell in row.split("|")] for row in (header, *rows)]


def test_the_tutorial_leads_from_photos_to_a_table_a_report_and_a_caption(tmp_path):
    lay_out(folder := tmp_path / "my paper")
    # A profile's `config` acts as --config, so the page's commands and files stay as they are.
    small = [f"{key}={json.dumps(value)}" for key, value in SMALL.items()]
    write_json(tmp_path / "small/config.yaml", {"config": small})
    env = os.environ | {"SNAKEMAKE_PROFILE": str(tmp_path / "small"), "HF_HUB_OFFLINE": "1"}
    outputs = []
    for command in COMMANDS:
        command = re.sub("^snakemake", shlex.join(map(str, ONE_PROCESS)), command)
        done = subprocess.run(
            ["bash", "-ec", command], cwd=folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, command + done.stdout + done.stderr
        outputs.append(done.stdout + done.stderr)
    _, plan, _, markdown, latex, reporting, caption = outputs

    assert "train_xe" in plan
    header, baseline, variant = cells(markdown)
    assert header == cells(FORM)[0]
    assert [baseline[0], variant[0]] == [row[0] for row in cells(FORM)[1:]]
    assert re.fullmatch(r"[\d.]+ ± [\d.]+", variant[-2])
    assert baseline[-1] == cells(FORM)[1][-1]
    assert re.fullmatch(r"-?[\d.]+ \(-?[\d.]+ to -?[\d.]+\)", variant[-1])
    assert r"\toprule" in latex
    assert re.findall(r"\d+\.\d", latex.partition(r"\midrule")[2]) == re.findall(
        r"\d+\.\d", " ".join(baseline + variant)
    )
    for name in re.findall(r"`(deliberation\.\w+)`", PAGE):
        assert (folder / "results/tables" / name).is_file()

    assert "train_xe" not in reporting
    assert "A plain" in (folder / "results/revised/report.html").read_text()
    assert re.search(r"new\.jpg\n +caption: \w.*\n +draft: +\w", caption)
