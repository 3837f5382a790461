import json
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.plan.site import Site
from cvlnm.store.step_files import read_step, write_step
from tests.helpers.planning import CONFIG, own_request, request_for, write_own_data


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def described(step):
    sources = {
        name: (x.path, x.digest, list(x.names), [maker.id for maker in x.made_by])
        for name, x in step.sources.items()
    }
    fields = {name: getattr(step, name) for name in step.__dataclass_fields__}
    fields["choices"] = json.dumps(step.choices)  # A tuple comes back as a list.
    upstream = {name: x.id for name, x in step.upstream.items()}
    settings = dict(step.settings)  # Which of them were given does not count.
    return fields | {"id": step.id, "sources": sources, "upstream": upstream, "settings": settings}


@pytest.mark.parametrize(
    ("preset", "overrides"),
    [
        ("mine.yaml", {"redo": "xe", "xe": {"deliberator_epochs": 2, "average_over": 2}}),
        ("mine.yaml", {"captions": "data/captions.json"}),
        (CONFIG / "tiny.yaml", {"scst": {"epochs": 0}, "compare_with": ["updown"]}),
        (CONFIG / "coco.yaml", {"object_branch": {"optimiser": "sgd"}}),
    ],
)
def test_a_job_gets_every_step_as_it_was_planned(tmp_path, preset, overrides):
    write_own_data()
    request = request_for([Path(preset)], overrides)
    request.run_at(Site("12.8", in_cuda_environment=True))
    for step in dict.fromkeys(x for own in request.needed() for x in (*own.downloads, own)):
        write_step(tmp_path / "steps", step)
        assert described(read_step(tmp_path / f"steps/{step.key}.json")) == described(step)


def test_a_job_notices_that_a_photo_has_changed_since(tmp_path):
    write_own_data()
    write_step(tmp_path, step := own_request("features").plans["cvlnm"]["features"])
    images = read_step(tmp_path / f"{step.key}.json").sources["images"]
    images.confirm()
    min(Path("data/images").iterdir()).write_text("another photo")
    with pytest.raises(CvlnmError, match="data/images has changed"):
        images.confirm()
