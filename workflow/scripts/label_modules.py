"""Label each target token with its module, and count each token's usual module in training."""

import numpy as np
from safetensors.numpy import save

from cvlnm.data.corpus import max_words_of, target_rows
from cvlnm.data.photos import all_captions, load_photos
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.files.text import read_json
from cvlnm.language.modules import ALL_MODULES, FUNCTION, labels_of
from cvlnm.store.job import Job, logger, run_step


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
    max_words = max_words_of(photos, vocabulary, job.settings.corpus)
    arrays = {
        "modules": target_rows(labels, FUNCTION, max_words).astype(np.int8),
        "usual_modules": np.where(counts.any(1), counts.argmax(1), FUNCTION),
    }
    job.output.modules.write_bytes(save(arrays))  # `save_file` ignores the umask.
    totals = zip(ALL_MODULES, counts.sum(0).tolist(), strict=True)
    logger.info("Training words: %s", {module: total for module, total in totals if total})


run_step(main, snakemake)
