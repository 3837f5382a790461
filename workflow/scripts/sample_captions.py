"""Draw or search for several captions of each photo, which the metrics of diversity read."""

from cvlnm.data.photos import result_entry
from cvlnm.decoding.several import Sampler
from cvlnm.decoding.whole_split import sample_all
from cvlnm.files.progress import progress
from cvlnm.files.text import write_json
from cvlnm.models.products import one_pass
from cvlnm.runtime.usage import lap
from cvlnm.store.job import Job, run_step
from cvlnm.training.caption_data import CaptionData


def main(job: Job) -> None:
    data = CaptionData(job.input.photos, job.input.features, job.settings)
    model, split = data.load_model(job.input.model), data.split(job.step.choices["split"])
    batches = sample_all(model, split, Sampler(model, job.settings.decoding, job.settings.samples))
    by_photo = (own for x in batches for own in zip(*(part.tolist() for part in x), strict=True))
    entries = []
    with lap("decoded", len(split)), one_pass(model, data.hardware.dtype):
        for photo, samples in zip(progress(split.photos, "Sampling"), by_photo, strict=True):
            for draft, final, total in zip(*samples, strict=True):
                caption = model.vocabulary.decode(final)
                first = {"draft": model.vocabulary.decode(draft)} if model.deliberator else {}
                entries.append(result_entry(photo, caption=caption, **first, log_probability=total))
    write_json(job.output.samples, entries)


run_step(main, snakemake)
