"""Label each target token with its module, and count each token's usual module in training."""

import logging
from collections.abc import Sequence

import numpy as np
from safetensors.numpy import save

from cvlnm.data.corpus import longest_caption, target_rows
from cvlnm.data.photos import all_captions, load_photos
from cvlnm.data.vocabulary import Spelling, Vocabulary
from cvlnm.files.text import read_json
from cvlnm.language.modules import ALL_MODULES, FUNCTION, module_of
from cvlnm.settings.data import ModuleTable
from cvlnm.store.job import Job, run_step

logger = logging.getLogger("cvlnm")


def main(job: Job) -> None:
    photos, vocabulary = load_photos(job.input.photos), Vocabulary.load(job.input.vocabulary)
    captions = [(x.split, ids) for x in photos for ids in vocabulary.reference_ids(x)]
    if job.input.tags:
        tagged = zip(captions, all_captions(photos), read_json(job.input.tags), strict=True)
        labels = [
            labels_of(vocabulary.spelling(ids, words), len(ids), tags, job.settings.modules)
            for (_, ids), words, tags in tagged
        ]
    else:  # Batches have a label for each token, but no loss will read these.
        labels = [[FUNCTION] * len(ids) for _, ids in captions]
    counts = np.zeros((len(vocabulary), len(ALL_MODULES)), dtype=np.int64)
    for (split, ids), modules in zip(captions, labels, strict=True):
        if split == "train":
            np.add.at(counts, (ids, modules), 1)
    max_words = job.settings.corpus.max_words or longest_caption(photos, vocabulary)
    arrays = {
        "modules": target_rows(labels, FUNCTION, max_words).astype(np.int8),
        "usual_modules": np.where(counts.any(1), counts.argmax(1), FUNCTION),
    }
    job.output.modules.write_bytes(save(arrays))  # `save_file` ignores the umask.
    totals = zip(ALL_MODULES, counts.sum(0).tolist(), strict=True)
    logger.info("Training words: %s", {module: total for module, total in totals if total})


def labels_of(
    spelling: Spelling, length: int, tags: Sequence[str], table: ModuleTable
) -> list[int]:
    """Each token has the module of its word, and punctuation has FUNCTION."""
    modules = {
        place: module_of(tag, table)
        for (_, places), tag in zip(spelling, tags, strict=True)
        for place in places
    }
    return [modules.get(place, FUNCTION) for place in range(length)]


run_step(main, snakemake)
