"""Fetch the language model, or a captioner's, and check that our decoding gives its logits."""

from pathlib import Path

from cvlnm.data.chat import is_captioner, load_processor
from cvlnm.files.atomic import follow_umask
from cvlnm.files.folders import naming_file_in_errors
from cvlnm.models.language_model import Probe
from cvlnm.models.pretrained import load_pretrained
from cvlnm.models.vision_language import language_half
from cvlnm.store.job import Job, run_step
from cvlnm.vision.towers import load_captioner

REMEDY = "Check model.language_model, or choose a model of docs/drafters.md."


def main(job: Job) -> None:
    settings = job.settings.model.language_model
    source = job.sources.get("name") or settings.name
    with naming_file_in_errors(Path(source), REMEDY):
        if is_captioner(source) != (settings.join == "chat"):
            raise ValueError("a captioner needs the join chat, and a model of text alone another")
        if settings.join == "chat":
            parts = load_captioner(source), load_processor(source)
            network, probe = language_half(*parts, settings.prompt)
        else:
            probe = Probe.of(network := load_pretrained(source))
        network.save_pretrained(job.output.language_model)
        probe.check_network(network)
    follow_umask(*job.output.language_model.glob("*.safetensors"))


run_step(main, snakemake)
