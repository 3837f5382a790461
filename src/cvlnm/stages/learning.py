"""Stops a model that diverged, or learnt nothing from the photos, before it is published."""

from dataclasses import replace
from typing import Any, NoReturn

from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.stages.shared.stage import Stage
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.step import Step

FORMAT = 1


class Learning(Stage):
    rule = "check_learning"
    reads = ("photos", "corpus.words", "modules", "features", "model", "xe_model")
    outputs = {"learning": "learning.json"}
    code = ("training/learning",)
    memory_mb, runtime, threads, on_device = 16_000, "1h", 8, True

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        return plan[{"model": "scst", "xe_model": "xe"}.get(name, name)]

    def inputs(self, step: Step) -> dict[str, Any]:
        earlier = {name: x for name, x in step.upstream.items() if name != "xe_model"}
        files = super().inputs(replace(step, upstream=earlier))
        return files | {"xe_model": step.upstream["xe_model"].file("model")}

    def run(self, job: Job) -> None:
        from cvlnm.models.caption_model import CaptionModel
        from cvlnm.stages.shared.captioner import ModelInputs
        from cvlnm.training.learning import Evidence

        inputs, settings = ModelInputs(job), job.settings
        evidence = Evidence(inputs.split("train"), inputs.split("val"), inputs.targets())
        files = dict.fromkeys([job.input.xe_model, job.input.model])
        models = [CaptionModel.load(x, allow_code=True).to(inputs.hardware.device) for x in files]
        if reason := evidence.divergence(models[0], "drafter"):
            _refuse(job, f"XE diverged. {reason} Lower xe.learning_rate, or any xe.part_rates.")
        if models[0].deliberator and (reason := evidence.divergence(models[0], "deliberator")):
            remedy = "Lower xe.learning_rate, or give it a lower one in xe.part_rates."
            _refuse(job, f"The deliberator's training diverged. {reason} {remedy}")
        if len(models) > 1 and (reason := evidence.collapse(*models)):
            _refuse(job, f"SCST diverged. {reason} Lower scst.learning_rate.")
        knew_words = bool(settings.start_from or settings.model.is_pretrained)
        # SCST may have taught what XE did not, and it also distorts the losses that show it.
        if all(reason := evidence.blindness(model, knew_words) for model in models[::-1]):
            _refuse(job, f"The model learnt nothing from the photos. {reason}")
        write_json(job.output.learning, {"format": FORMAT, "model": job.step.upstream["model"].id})


def _refuse(job: Job, fault: str) -> NoReturn:
    raise CvlnmError(
        f"{fault}\nSo {job.step.upstream['model'].id} is not published. If you only want to try "
        "the workflow, set `smoke_test: true`, which repeats no training."
    )


STAGE = Learning()
