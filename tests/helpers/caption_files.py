"""Reads a caption file as the workflow does."""

from cvlnm.data.captions import photos_of, read_entries
from cvlnm.data.names import find_renamed
from cvlnm.evaluation.caption_files import FINAL, Generated
from cvlnm.evaluation.reference_files import ReferenceSet
from cvlnm.settings.data import ColumnSettings, SplitSettings


def read_photos(path, columns=(), splits=(), lists=(), folder=None):
    entries = read_entries(path, ColumnSettings(**dict(columns)))
    renamed = find_renamed({entry.file for entry in entries}, folder) if folder else {}
    placed = photos_of(entries, path, SplitSettings(**dict(splits)), dict(lists), renamed)
    return [photo for _, photo in placed]


def read_scoring_files(captions_path, references_path):
    generated, references = Generated.read(captions_path), ReferenceSet.read(references_path)
    passes = generated.matched(captions_path, references, references_path).passes
    return passes, {image: references.texts[image] for image in passes[FINAL]}
