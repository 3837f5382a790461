"""Splits captions into the words of their language."""

from functools import partial

from cvlnm.data.english import is_english
from cvlnm.data.photos import Photo, all_captions
from cvlnm.data.text import lacks_spaces, split_words
from cvlnm.errors import CvlnmError
from cvlnm.settings.text import TextSettings


def in_words(photos: list[Photo], text: TextSettings) -> list[Photo]:
    """Split the captions as `text` says. The readers gave them simple words, or the file's own."""
    references = [reference for photo in photos for reference in photo.references]
    if "language" not in text.model_fields_set and not is_english(references):
        raise CvlnmError(
            f"data.captions does not look English, as in {references[0]!r:.80}, and would be "
            "tagged and scored wrongly. Give its language, as in `text: {language: de}`. If it is "
            "English, give `en`."
        )
    if text.words != "simple":
        split = partial(split_words, splitting=text.words)
        return [photo._replace(tokens=list(map(split, photo.references))) for photo in photos]
    if lacks_spaces(map(" ".join, all_captions(photos))):
        raise CvlnmError(
            "data.captions has no spaces between its words, so they need a segmenter. Leave "
            "text.words out, or set it to characters."
        )
    return photos
