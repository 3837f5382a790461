"""Penn tags of pretokenised captions."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.files.progress import progress
from cvlnm.language.conllu import conllu_tags
from cvlnm.runtime.requirements import SPACY, STANZA
from cvlnm.runtime.usage import lap
from cvlnm.settings.data import TagSettings

SPACY_MODEL = "en_core_web_md"
SPACY_UNUSED = ("parser", "senter", "attribute_ruler", "lemmatizer", "ner")
STANZA_BATCH = 2000
STANZA_PROCESSORS = "tokenize,pos"


def tag_captions(
    captions: Sequence[Sequence[str]], settings: TagSettings, conllu: Path | None = None
) -> list[list[str]]:
    """Return one Penn tag for each token of each caption."""
    distinct = _distinct(captions)
    match settings.tagger:
        case "stanza":
            tagged = _stanza_tags(distinct, settings.model)
        case "spacy":
            tagged = _spacy_tags(distinct, settings.model or SPACY_MODEL)
        case "conllu":
            if conllu is None:
                raise CvlnmError("tags.tagger is conllu, but no file is given. Set data.conllu.")
            tagged = conllu_tags(distinct, conllu)
    shown = progress(tagged, "Tagging", len(distinct), unit=" captions")
    tags = dict(zip(distinct, shown, strict=True))
    return [list(tags[tuple(caption)]) if caption else [] for caption in captions]


def share_to_tag(
    captions: Sequence[Sequence[str]], shard: int, shards: int
) -> list[tuple[str, ...]]:
    """Return a shard's captions in whole batches, so that stanza computes as in a single job."""
    batches = batched(_distinct(captions), STANZA_BATCH)
    return list(chain.from_iterable(islice(batches, shard, None, shards)))


def download_stanza_english(folder: Path, release: str) -> None:
    """Download stanza's English tagger. stanza checks each file against the MD5 in its index."""
    try:
        STANZA.load("The tagger").download(
            "en",
            str(folder),
            processors=STANZA_PROCESSORS,
            resources_version=release,
            logging_level=None if sys.stderr.isatty() else "WARNING",  # That turns its bars off.
        )
    except (OSError, ValueError) as error:
        raise CvlnmError(
            f"stanza cannot download its English tagger: {error}. Run again, or set tags.model "
            "to a folder that stanza.download('en', FOLDER) has filled."
        ) from error


def _distinct(captions: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(tuple(caption) for caption in captions if caption))


def _spacy_tags(captions: Sequence[Sequence[str]], model: str) -> Iterator[list[str]]:
    spacy = SPACY.load("The tagger")
    try:
        pipeline = spacy.load(model, exclude=SPACY_UNUSED)
    except OSError as error:
        raise CvlnmError(
            f"spaCy cannot load {model}. Set tags.model to an installed pipeline or its folder, "
            f"or run `python -m spacy download {SPACY_MODEL}` for the default."
        ) from error
    documents = (spacy.tokens.Doc(pipeline.vocab, words=list(caption)) for caption in captions)
    with lap("captions", len(captions)):
        for document in pipeline.pipe(documents):
            if not document.has_annotation("TAG"):
                raise CvlnmError(f"The spaCy pipeline {model} gives no tags. Change tags.model.")
            yield [token.tag_ for token in document]


def _stanza_tags(captions: Sequence[Sequence[str]], model: str) -> Iterator[list[str]]:
    stanza = STANZA.load("The tagger")
    load = partial(
        stanza.Pipeline,
        "en",
        processors=STANZA_PROCESSORS,
        tokenize_pretokenized=True,
        logging_level="ERROR",
        use_gpu=False,  # Its job has neither requested nor locked one.
    )
    if not model:
        pipeline = _stanza_english(load)
    elif Path(model).is_dir():
        pipeline = _stanza_from_folder(load, model)
    else:
        pipeline = _stanza_from_file(load, model)
    for batch in batched(captions, STANZA_BATCH):
        with lap("captions", len(batch)):
            sentences = pipeline([list(caption) for caption in batch]).sentences
        for sentence in sentences:
            tags = [word.xpos for word in sentence.words]
            if not all(tags):
                raise CvlnmError(f"The stanza tagger {model} gives no XPOS. Change tags.model.")
            yield tags


def _stanza_english(load: Callable[..., Any]) -> Any:
    try:
        # Reusing the index lets a machine without a network run on models fetched earlier.
        return load(download_method="reuse_resources")
    except OSError as error:
        raise CvlnmError(
            f"stanza cannot get its English tagger: {error}. Run stanza.download('en') where there "
            "is a network and point STANZA_RESOURCES_DIR at the result, or change tags.tagger."
        ) from error


def _stanza_from_folder(load: Callable[..., Any], folder: str) -> Any:
    try:
        return load(dir=folder, download_method=None)
    except (OSError, ValueError) as error:
        raise CvlnmError(
            f"stanza finds no English tagger in {folder}: {error}. Set tags.model to a folder "
            "that stanza.download('en', FOLDER) has filled, or to ''."
        ) from error


def _stanza_from_file(load: Callable[..., Any], model: str) -> Any:
    if not Path(model).is_file():
        raise CvlnmError(f"{model}: no such file. Set tags.model to a stanza tagger, or to ''.")
    with TemporaryDirectory() as folder:
        # stanza insists on an index of its models, even when it needs none of them.
        Path(folder, "resources.json").write_text("{}")
        try:
            return load(
                dir=folder,
                package=None,
                pos_model_path=model,
                allow_unknown_language=True,
                download_method=None,
            )
        except Exception as error:  # A wrong file fails in whichever way its bytes lead to.
            raise CvlnmError(
                f"stanza cannot load {model} ({type(error).__name__}). Set tags.model to a tagger "
                "that needs no other file, such as one trained with --no_pretrain, or to ''."
            ) from error


def with_model(settings: TagSettings, found: Path | None) -> TagSettings:
    """Return the settings with the tagger's file or folder in place of its name, if it has one."""
    return settings.model_copy(update={"model": str(found or settings.model)})
