"""Plot the entropy of each word's module weights, and write it as CSV."""

import numpy as np
import pandas as pd

from cvlnm.evaluation.layout import sharpness_by_word
from cvlnm.files.cells import for_csv
from cvlnm.files.text import read_json
from cvlnm.reporting.plots import plot_words
from cvlnm.store.job import Job, run_publishing


def main(job: Job) -> None:
    drafts, name = read_json(job.input.layouts), job.wildcards.experiment
    said = [word for draft in drafts for word in draft["words"]]
    weights = np.array([of_word for draft in drafts for of_word in draft["weights"]])
    words = pd.DataFrame(sharpness_by_word(said, weights))
    data = f"{job.settings.dataset}, {job.step.choices['split']} split"
    plot_words(words, f"The module weights of each word: {name} on {data}", job.output.plot)
    words.assign(word=words["word"].map(for_csv)).to_csv(job.output.csv, index=False)


run_publishing(main, snakemake)
