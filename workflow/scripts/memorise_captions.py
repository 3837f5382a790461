"""Give each training photo a short key, and store it with the photo's captions."""

from cvlnm.files.weights import load_tensors
from cvlnm.models.caption_memory import memorise
from cvlnm.store.job import Job, logger, run_step
from cvlnm.training.caption_data import CaptionData


def main(job: Job) -> None:
    train = CaptionData(job.input.photos, job.input.features, job.settings).split("train")
    words = load_tensors(job.input.words)["words"]
    memory = memorise(train, words, job.settings.whole_photo_place)
    memory.save(job.output.memory)
    logger.info("Memorised %d captions of %d photos.", len(memory.captions), len(train))


run_step(main, snakemake)
