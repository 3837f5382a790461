"""Tables of several experiments, and the papers' plots."""

import logging

import numpy as np
import pandas as pd

from cvlnm.evaluation.experiments import Experiment
from cvlnm.evaluation.layout import sharpness_by_word
from cvlnm.files.text import read_json
from cvlnm.reporting.escaping import for_csv
from cvlnm.reporting.plots import plot_table, plot_words
from cvlnm.reporting.tables import Results
from cvlnm.settings.tables import Table
from cvlnm.store.job import Job

logger = logging.getLogger(__name__)


def publish_table(job: Job) -> None:
    table = Table.model_validate_json(job.params.table)
    files = zip(table.folders, job.input.metrics, strict=True)
    results = Results.of(table, {folder: Experiment.read(file.parent) for folder, file in files})
    job.output.markdown.write_text(results.markdown(), encoding="utf-8")
    job.output.csv.write_text(results.csv(), encoding="utf-8", newline="")
    job.output.latex.write_text(results.latex(), encoding="utf-8")
    plot_table(results, job.output.plot)
    logger.info("%s", results.markdown())


def publish_module_entropy(job: Job) -> None:
    drafts, name = read_json(job.input.layouts), job.wildcards.experiment
    said = [word for draft in drafts for word in draft["words"]]
    weights = np.array([of_word for draft in drafts for of_word in draft["weights"]])
    words = pd.DataFrame(sharpness_by_word(said, weights))
    data = f"{job.settings.dataset}, {job.step.choices['split']} split"
    plot_words(words, f"The module weights of each word: {name} on {data}", job.output.plot)
    words.assign(word=words["word"].map(for_csv)).to_csv(job.output.csv, index=False)
