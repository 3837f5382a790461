"""Which published files a command says that it leaves behind."""

import os
from pathlib import Path

import pytest

from cvlnm.files.text import write_json
from cvlnm.plan.stale import stale_files
from cvlnm.plan.targets import needs_of
from cvlnm.store.ledger import note_published
from tests.helpers.planning import CONFIG, begin, request_for

RESULTS = Path("results")
METRICS, VAL, XE = (f"cvlnm/{view}metrics.json" for view in ("", "val/", "xe/"))
REPORT, MODEL, TABLE = "cvlnm/report.html", "cvlnm/model", "tables/mine.md"
OTHER_BEAM = {"decoding": {"beam": 7}}


def request(*files, **overrides):
    overrides |= {"tables": {"mine": {"rows": ["cvlnm", "updown"]}}}
    return request_for([CONFIG / "tiny.yaml"], overrides, [f"results/{x}" for x in files])


def publish(*files, **overrides):
    asked = request(*files, **overrides)
    for file in (RESULTS / name for name in files):
        if file.name == "model":
            write_json(file / "decoding.json", asked.settings.decoding.model_dump())
        else:
            write_json(file, {})
        note_published(asked.step(needs_of(str(file), asked.catalogue)[0]), [file])


def stale(*files, **overrides):
    return {x.removeprefix("results/") for x in stale_files(request(*files, **overrides))}


@pytest.mark.parametrize(
    ("target", "overrides", "expected"),
    [
        (METRICS, {}, set()),
        (METRICS, {"seed": 1}, {VAL, XE, REPORT}),
        (METRICS, {"scst": {"learning_rate": 0.5}}, {VAL, REPORT}),
        (REPORT, {"scst": {"learning_rate": 0.5}}, {VAL}),
        ("cvlnm/captions.json", {"seed": 1}, {VAL, XE, REPORT}),
        (VAL, OTHER_BEAM, {METRICS, XE, REPORT, MODEL}),
        (VAL, {"scoring": {"tokenizer": "simple"}}, {METRICS, XE, REPORT}),
        ("updown/metrics.json", {"seed": 1}, set()),
    ],
)
def test_it_is_what_other_settings_made_and_the_command_does_not_renew(target, overrides, expected):
    publish(METRICS, VAL, XE, REPORT, MODEL)
    assert stale(target, **overrides) == expected


def test_a_file_that_these_settings_cannot_make_is_stale_until_it_is_deleted():
    publish(plot := "cvlnm/module_entropy.png")
    assert stale(METRICS, model={"drafter": "updown"}) == {plot}
    (RESULTS / plot).unlink()
    assert stale(METRICS, model={"drafter": "updown"}) == set()


def test_a_table_is_stale_with_a_row_that_is_stale_or_newer():
    publish(METRICS)
    write_json(RESULTS / TABLE, "")
    write_json(RESULTS / "tables/notes.md", "The user's own.")
    assert stale(VAL) == set()
    assert stale(VAL, **OTHER_BEAM) == {METRICS, TABLE}
    os.utime(RESULTS / TABLE, (0, 0))
    assert (stale(VAL), stale("tables/mine.csv")) == ({TABLE}, set())


def test_a_command_warns_of_them(capsys):
    publish(VAL)
    begin(is_dry=True, **OTHER_BEAM)
    assert f"Warning: other settings made results/{VAL}. Ask for" in capsys.readouterr().err
