"""Writes a study's page for the raters, and its key for the researcher."""

from pathlib import Path

from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import replacing
from cvlnm.files.outputs import check_output
from cvlnm.files.records import read_record
from cvlnm.files.text import write_json
from cvlnm.reporting.pages import TEMPLATES
from cvlnm.reporting.photo_embedding import data_url, find_photos
from cvlnm.reporting.study import FORMAT, QUESTIONS, Study


def write_study(study: Study, images: Path, page: Path) -> Path:
    """Write the page and its key, and return the key's path."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise CvlnmError(f"A browser would not open {page}. Give --out a name ending in .html.")
    key = page.with_suffix(".key.json")
    # Answers already collected mean nothing without their key.
    if key.exists() and not _is_key_of(study, key):
        raise CvlnmError(
            f"{key} exists, and is not the key of this study. Give --out another name."
        )
    check_output(page, "--out", "the page of this study", f'data-study="{study.id}"'.encode())
    html = _render(study, images)
    try:
        write_json(key, study.model_dump())
        with replacing(page) as partial:
            partial.write_text(html, encoding="utf-8")
    except OSError as error:
        raise CvlnmError(f"{page} cannot be written: {error.strerror}. Change --out.") from error
    return key


def read_key(path: Path) -> Study:
    remedy = "The key is the .key.json file that `cvlnm study page` wrote beside the page."
    return read_record(path, Study, remedy, FORMAT)


def _is_key_of(study: Study, path: Path) -> bool:
    try:
        return read_key(path) == study
    except CvlnmError:
        return False


def _render(study: Study, images: Path) -> str:
    photos = find_photos(sorted({pair.image for pair in study.shown}), images)
    urls = {image: data_url(path) for image, path in photos.items()}
    return TEMPLATES.get_template("study.html").render(
        format=FORMAT,
        study=study.id,
        questions={criterion: QUESTIONS[criterion] for criterion in study.protocol.criteria},
        pairs=[(urls[pair.image], pair.captions) for pair in study.shown],
    )
