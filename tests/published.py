"""Experiment folders for the tests, filled by the workflow's own scoring job."""

from pathlib import Path
from types import SimpleNamespace

from typer.testing import CliRunner

from cvlnm.cli import app
from cvlnm.data.photos import Photo, save_photos
from cvlnm.files import read_json, write_json
from cvlnm.pipeline.job import Job
from cvlnm.pipeline.scoring_jobs import score_captions
from cvlnm.settings.scoring import ScoringSettings


def publish(folder, captions, references=None, drafts=None, **labels):
    folder = Path(folder)
    entries = [
        {"image_id": image, "caption": text, **({"draft": drafts[image]} if drafts else {})}
        for image, text in captions.items()
    ]
    write_json(folder / "captions.json", entries)
    references = references or {image: ["a photo"] for image in captions}
    photos = [Photo(image, str(image), "test", texts, []) for image, texts in references.items()]
    save_photos(folder / "photos.json", photos)
    settings = SimpleNamespace(scoring=ScoringSettings(tokenizer="simple", meteor=False))
    step = SimpleNamespace(settings=settings, choices={"split": "test"})
    inputs = SimpleNamespace(captions=folder / "captions.json", photos=folder / "photos.json")
    outputs = SimpleNamespace(scores=folder / "metrics.json")
    score_captions(Job(step, inputs, outputs, SimpleNamespace()))
    (folder / "photos.json").unlink()
    heading = {"format": 1, "dataset": "pets", "synthetic": False}
    write_json(outputs.scores, heading | read_json(outputs.scores) | labels)


def cvlnm(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def refusal(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    return line
