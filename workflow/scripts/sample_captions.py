"""Draw or search for several captions of each photo, which the metrics of diversity read."""

from cvlnm.data.photos import result_entry
from cvlnm.decoding.several import Sampler
from cvlnm.decoding.whole_split import sample_all
from cvlnm.files.progress import progress
from cvlnm.files.text import write_json
from cvlnm.models.products import one_pass
from cvlnm.store.job import Job, run_step
from cvlnm.training.caption_data import CaptionData


def main(job: Job) -> None:
    data, entries = CaptionData(job.input.photos, job.input.features, job.settings), []
    model, split = data.load_model(job.input.model), data.split(job.step.choices["split"])
    batches = sample_all(split, Sampler(model, job.settings.decoding, job.settings.samples))
    found = (own for x in batches for own in zip(*(part.tolist() for part in x), strict=True))
    photos, text = progress(split.photos, "Sampling"), model.vocabulary.decode
    with one_pass(model, data.hardware.dtype):
        for photo, own in zip(photos, found, strict=True):
            for draft, final, total in zip(*own, strict=True):
                first = {"draft": text(draft)} if model.deliberator else {}
                entries.append(
                    result_entry(photo, caption=text(final), **first, log_probability=total)
                )
    write_json(job.output.samples, entries)


run_step(main, snakemake)
