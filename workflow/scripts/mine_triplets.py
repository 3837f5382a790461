"""Search ConceptNet for the vocabulary's words, and keep the heaviest edges."""

from cvlnm.data.corpus import counted_photos
from cvlnm.data.photos import all_captions, load_photos
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.files.text import write_json
from cvlnm.language.conceptnet import mine_triplets
from cvlnm.store.job import Job, logger, run_step


def main(job: Job) -> None:
    triplets = mine_triplets(job.sources["conceptnet"], words_of(job), job.settings.triplets)
    write_json(job.output.triplets, triplets, indent=None)
    logger.info("Kept %d triplets, down to a weight of %g.", len(triplets), triplets[-1].weight)


def words_of(job: Job) -> list[str]:
    """Return the vocabulary's words or, if it has pieces instead, those of the captions."""
    if not job.input.photos:
        return Vocabulary.load(job.input.vocabulary).words
    settings = job.settings.corpus
    counted = counted_photos(load_photos(job.input.photos), settings)
    return Vocabulary.count(all_captions(counted), settings.min_count).words


run_step(main, snakemake)
