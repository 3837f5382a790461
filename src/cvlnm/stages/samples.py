"""Several captions of each photo, drawn from the model, for the metrics of diversity."""

from typing import Any

from cvlnm.files.text import write_json
from cvlnm.settings import Settings
from cvlnm.stages.shared.stage import Evaluation
from cvlnm.store.job import Job


class Samples(Evaluation):
    rule = "sample_captions"
    reads = ("photos", "features", "model")
    outputs = {"samples": "samples.json"}
    code = ("decoding/sampling", "decoding/passes")
    threads, on_device = 8, True

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        own = {"scoring": {"samples": settings.scoring.samples}}
        if module := settings.decoding.without_module:
            return super().choices(settings, view) | own | {"decoding": {"without_module": module}}
        return super().choices(settings, view) | own

    def run(self, job: Job) -> None:
        import torch

        from cvlnm.decoding.passes import cut_off_module
        from cvlnm.decoding.sampling import sampled
        from cvlnm.decoding.whole_split import describe_all
        from cvlnm.models.products import one_pass
        from cvlnm.stages.shared.captioner import ModelInputs

        inputs, entries = ModelInputs(job), []
        model, split = inputs.model(), inputs.split(job.step.choices["split"])
        cut_off_module(model, job.settings.decoding)
        torch.manual_seed(0)
        for _ in range(job.settings.scoring.samples):
            with one_pass(model, inputs.hardware.dtype):
                drawn = describe_all(model, split, range(len(split)), sampled)
            drafts, finals = (map(model.vocabulary.decode, tokens.tolist()) for tokens in drawn)
            entries += [
                {"image_id": photo.id, "caption": final, "draft": draft}
                for photo, draft, final in zip(split.photos, drafts, finals, strict=True)
            ]
        write_json(job.output.samples, entries)


STAGE = Samples()
