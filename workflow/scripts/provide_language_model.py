"""Fetch the language model, and check that our decoding gives its own logits."""

from pathlib import Path

from cvlnm.files.atomic import follow_umask
from cvlnm.files.folders import naming_file_in_errors
from cvlnm.models.language_model import check_logits
from cvlnm.models.pretrained import load_pretrained
from cvlnm.store.job import Job, run_step

SETTING = "model.language_model.name"


def main(job: Job) -> None:
    source = job.sources.get("name") or job.settings.model.language_model.name
    with naming_file_in_errors(
        Path(source), f"Check {SETTING}, or choose a model of docs/drafters.md."
    ):
        network = load_pretrained(source)
        network.save_pretrained(job.output.language_model)
        check_logits(network)
    follow_umask(*job.output.language_model.glob("*.safetensors"))


run_step(main, snakemake)
