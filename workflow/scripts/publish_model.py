"""Assemble the model folder, and keep what the user added to the one before it."""

import shutil

from cvlnm.files.edits import renewing
from cvlnm.files.private_paths import without_paths
from cvlnm.files.text import write_json
from cvlnm.publishing.model_card import write_model_card
from cvlnm.publishing.model_folder import OWN_NAMES, assemble_model
from cvlnm.publishing.training_photos import training_photos_of
from cvlnm.settings.stored import CAPTION_MEMORY, StoredDecoding
from cvlnm.store.job import Job, logger, run_publishing
from cvlnm.store.provenance import provenance


def main(job: Job) -> None:
    is_fp32 = job.settings.runtime.precision == "fp32"
    decoding = StoredDecoding(**job.params.decoding, precision="fp32" if is_fp32 else "auto")
    # Or else a later run could find it after a failure, and not set the folder aside.
    job.input.set_aside.unlink()
    with renewing(job.output.model, OWN_NAMES) as folder:
        assemble_model(folder, job.input.model, job.input.extractor or None, decoding)
        if job.input.memory:
            shutil.copyfile(job.input.memory, folder / CAPTION_MEMORY)
        write_json(folder / "provenance.json", without_paths(provenance(job.step)))
        training_photos_of(job.step).save(folder)
        write_model_card(folder, job.wildcards.experiment, job.step, decoding)
    logger.info("The model is in %s", job.output.model)


run_publishing(main, snakemake)
