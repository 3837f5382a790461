"""Write a table as Markdown, CSV and LaTeX, and plot it."""

from cvlnm.evaluation.experiments import Experiment
from cvlnm.reporting.plots import plot_table
from cvlnm.reporting.tables import Results
from cvlnm.settings.tables import Table
from cvlnm.store.job import Job, logger, run_publishing


def main(job: Job) -> None:
    table = Table.model_validate_json(job.params.table)
    files = zip(table.folders, job.input.metrics, strict=True)
    results = Results.of(table, {folder: Experiment.read(file.parent) for folder, file in files})
    job.output.markdown.write_text(results.markdown(), encoding="utf-8")
    job.output.csv.write_text(results.csv(), encoding="utf-8", newline="")
    job.output.latex.write_text(results.latex(), encoding="utf-8")
    plot_table(results, job.output.plot)
    logger.info("%s", results.markdown())


run_publishing(main, snakemake)
