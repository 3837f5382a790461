"""The vocabulary, and the captions as its ids."""

import logging
from collections.abc import Sequence

from safetensors.numpy import save_file

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import Photo, all_captions, load_photos
from cvlnm.data.subwords import Subwords, learn_tokenizer, pretrained_tokenizer, texts_of
from cvlnm.data.vocabulary import END, UNK, Vocabulary
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Sources, Stage
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import user_folder

MANY_CUT = 0.25
"""The share of captions above which a model hardly learns how they end."""

logger = logging.getLogger(__name__)


class Corpus(Stage):
    rule, target = "encode_corpus", "corpus"
    sections = ("corpus",)
    reads = ("photos",)
    outputs = {"vocabulary": "vocabulary.json", "words": "words.safetensors"}
    code = ("data/corpus", "data/vocabulary", "data/subwords")

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, name = inputs_of(plan), plan.settings.corpus.subwords
        if plan.settings.start_from or not isinstance(name, str):
            return inputs.start("vocabulary.json")
        folder = inputs.in_data_dir(name)
        is_folder = name.startswith((".", "/", "~")) or folder.is_dir()
        return {"subwords": user_folder("corpus.subwords", folder)} if is_folder else {}

    def run(self, job: Job) -> None:
        settings, photos = job.settings.corpus, load_photos(job.input.photos)
        vocabulary = _vocabulary(job, [x for x in photos if settings.count_in in ("all", x.split)])
        vocabulary.save(job.output.vocabulary)
        captions = [ids for photo in photos for ids in vocabulary.reference_ids(photo)]
        save_file({"words": target_rows(captions, END, settings.max_words)}, job.output.words)
        unit = "words" if vocabulary.tokens_are_words else "pieces"
        lengths = sorted(map(len, captions))
        cut = sum(length > settings.max_words for length in lengths)
        logger.info(
            "%d %s. Of %d captions, %d are cut and %d have an unknown word.",
            len(vocabulary.words),
            unit,
            len(captions),
            cut,
            sum(UNK in caption for caption in captions),
        )
        if cut > MANY_CUT * len(captions):
            logger.warning(
                "Many captions are longer than %d %s. Raise corpus.max_words to %d to keep 95%% "
                "of them whole.",
                settings.max_words,
                unit,
                lengths[int(0.95 * len(lengths))],
            )


def _vocabulary(job: Job, photos: Sequence[Photo]) -> Vocabulary:
    """A model that is fine-tuned gains new words, and keeps its tokenizer, which spells any."""
    settings, splitting = job.settings.corpus, job.settings.text.words
    start = job.optional_source("start")
    known = Vocabulary.load(start / "vocabulary.json") if start else Vocabulary([])
    if settings.subwords is None:
        return Vocabulary.count(all_captions(photos), settings.min_count, known.words, splitting)
    if isinstance(known, Subwords):
        tokenizer = known.tokenizer
    elif isinstance(settings.subwords, int):
        texts = (x for photo in photos for x in texts_of(photo, splitting, settings.as_written))
        tokenizer = learn_tokenizer(texts, settings.subwords, settings.min_count)
    else:
        tokenizer = pretrained_tokenizer(job.optional_source("subwords") or settings.subwords)
    whole = Subwords(tokenizer, settings.subwords, splitting, settings.as_written)
    if not settings.seen_pieces:
        return whole
    return whole.seen_in(photos, known.pieces if isinstance(known, Subwords) else ())


STAGE = Corpus()
