"""Experiment folders for the tests, with real scores."""

from pathlib import Path

from typer.testing import CliRunner

from cvlnm.cli import app
from cvlnm.evaluation.caption_files import DRAFT, FINAL, read_passes
from cvlnm.evaluation.image_scores import write_image_scores
from cvlnm.evaluation.scoring import score_passes, summary
from cvlnm.files.text import write_json


def publish(folder, captions, references=None, drafts=None, **labels):
    folder = Path(folder)
    entries = [
        {"image_id": image, "caption": text, **({"draft": drafts[image]} if drafts else {})}
        for image, text in captions.items()
    ]
    write_json(folder / "captions.json", entries)
    references = references or {image: ["a photo"] for image in captions}
    texts = {str(image): each for image, each in references.items()}
    results = score_passes(read_passes(folder / "captions.json"), texts, "simple", meteor=False)
    write_image_scores(folder / "image_scores.json", results[FINAL], results.get(DRAFT))
    heading = {"format": 1, "dataset": "pets", "synthetic": False, "split": "test"}
    heading |= {"images": len(captions), "tokenizer": "simple"}
    write_json(
        folder / "metrics.json", heading | summary(results[FINAL], results.get(DRAFT)) | labels
    )


def cvlnm(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def refusal(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    return line
