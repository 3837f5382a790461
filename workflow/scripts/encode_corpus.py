"""Count the words or learn the pieces, and write every caption as a row of ids."""

from collections.abc import Sequence

from safetensors.numpy import save

from cvlnm.data.corpus import counted_photos, max_words_of, target_rows
from cvlnm.data.photos import Photo, all_captions, load_photos
from cvlnm.data.subwords import learn_tokenizer, pretrained_tokenizer
from cvlnm.data.vocabulary import END, UNK, Subwords, Vocabulary, texts_of
from cvlnm.store.job import Job, logger, run_step

MANY_CUT = 0.25
"""The share of captions above which a model hardly learns how they end."""


def main(job: Job) -> None:
    settings, photos = job.settings.corpus, load_photos(job.input.photos)
    vocabulary = make_vocabulary(job, counted_photos(photos, settings))
    vocabulary.save(job.output.vocabulary)
    captions = [ids for photo in photos for ids in vocabulary.reference_ids(photo)]
    max_words = max_words_of(photos, vocabulary, settings)
    job.output.words.write_bytes(save({"words": target_rows(captions, END, max_words)}))
    unit = "words" if vocabulary.tokens_are_words else "pieces"
    cut = sum(len(caption) > max_words for caption in captions)
    logger.info(
        "%d %s. Of %d captions, %d are longer than %d, and %d have an unknown word.",
        len(vocabulary.words),
        unit,
        len(captions),
        cut,
        max_words,
        sum(UNK in caption for caption in captions),
    )
    if settings.max_words and cut > MANY_CUT * len(captions):
        message = "corpus.max_words cuts %d of %d captions. Set it to null to keep them whole."
        logger.warning(message, cut, len(captions))


def make_vocabulary(job: Job, photos: Sequence[Photo]) -> Vocabulary:
    """A model that is fine-tuned gains new words, and keeps its tokenizer, which spells any."""
    settings, splitting = job.settings.corpus, job.settings.text.words
    start = job.sources.get("start")
    known = Vocabulary.load(start / "vocabulary.json") if start else Vocabulary([])
    if settings.subwords is None:
        return Vocabulary.count(all_captions(photos), settings.min_count, known.words, splitting)
    if isinstance(known, Subwords):
        tokenizer = known.tokenizer
    elif isinstance(settings.subwords, int):
        texts = (x for photo in photos for x in texts_of(photo, splitting, settings.as_written))
        tokenizer = learn_tokenizer(texts, settings.subwords, settings.min_count)
    else:
        tokenizer = pretrained_tokenizer(job.sources.get("subwords") or settings.subwords)
    whole = Subwords(tokenizer, settings.subwords, splitting, settings.as_written)
    whole.check_spelling(photos)
    if not settings.seen_pieces:
        return whole
    return whole.seen_in(photos, known.pieces if isinstance(known, Subwords) else ())


run_step(main, snakemake)
