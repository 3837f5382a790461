"""What the stages that write captions have in common."""

from typing import Any

from cvlnm.data.corpus import MOST_TOKENS
from cvlnm.data.photos import Photo
from cvlnm.data.prefix import encode_prefix
from cvlnm.data.text import split_words
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.settings.stored import VOCABULARY
from cvlnm.store.step import Step


def check_constraints(step: Step) -> None:
    """Until the vocabulary has been made, only lengths can be checked."""
    decoding, max_words = step.settings.decoding, step.settings.corpus.max_words or MOST_TOKENS
    if decoding.min_length > max_words:
        raise CvlnmError(f"decoding.min_length is above corpus.max_words, {max_words}. Lower it.")
    if not decoding.prefix:
        return
    if folder := step.settings.trained_model:
        files = [folder / VOCABULARY, folder / "member-0" / VOCABULARY]
    else:
        files = [x.file("vocabulary") for x in step.ancestry if x.name == "corpus"]
    made = (Vocabulary.load(file) for file in files if file.exists())
    try:
        vocabulary = next(made, None) or Vocabulary(split_words(decoding.prefix, "simple"))
        encode_prefix(decoding.prefix, vocabulary, max_words)
    except CvlnmError as error:
        raise CvlnmError(f"decoding.prefix: {error}") from None


def entry_of(photo: Photo, **fields: str | float) -> dict[str, Any]:
    """In COCO's result format."""
    named = {"file_name": photo.file} if photo.file != photo.id else {}
    return {"image_id": photo.id, **fields, **named}
