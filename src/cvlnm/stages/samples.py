"""Several captions of each photo, which the metrics of diversity also read."""

from typing import Any

from tqdm import tqdm

from cvlnm.files.text import write_json
from cvlnm.settings import Settings
from cvlnm.stages.shared.decoding import check_constraints, entry_of
from cvlnm.stages.shared.stage import Evaluation
from cvlnm.store.job import Job
from cvlnm.store.step import Step


class Samples(Evaluation):
    rule, version = "sample_captions", 2
    sections = ("decoding", "samples")
    reads = ("photos", "features", "model")
    outputs = {"samples": "samples.json"}
    code = ("decoding/",)
    threads, on_device = 8, True

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices, searches = super().choices(settings, view), settings.samples.method != "random"
        for unused in ("consensus", *(() if searches else ("beam", "length_penalty"))):
            choices.get("decoding", {}).pop(unused, None)
        return choices

    def check_tools(self, step: Step) -> None:
        check_constraints(step)

    def run(self, job: Job) -> None:
        from cvlnm.decoding.several import Sampler
        from cvlnm.decoding.whole_split import sample_all
        from cvlnm.models.products import one_pass
        from cvlnm.stages.shared.captioner import ModelInputs

        inputs, entries = ModelInputs(job), []
        model, split = inputs.model(), inputs.split(job.step.choices["split"])
        batches = sample_all(split, Sampler(model, job.settings.decoding, job.settings.samples))
        found = (own for x in batches for own in zip(*(part.tolist() for part in x), strict=True))
        photos, text = tqdm(split.photos, "Sampling", mininterval=1), model.vocabulary.decode
        with one_pass(model, inputs.hardware.dtype):
            for photo, own in zip(photos, found, strict=True):
                for draft, final, total in zip(*own, strict=True):
                    first = {"draft": text(draft)} if model.deliberator else {}
                    entries.append(
                        entry_of(photo, caption=text(final), **first, log_probability=total)
                    )
        write_json(job.output.samples, entries)


STAGE = Samples()
