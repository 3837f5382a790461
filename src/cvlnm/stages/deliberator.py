"""The captioner after its deliberator's own cross-entropy training, on the frozen drafter."""

from pathlib import Path

from cvlnm.settings.training import XeSettings
from cvlnm.stages.shared.training import CaptionerTraining
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.step import Step


class Deliberator(CaptionerTraining):
    rule, target = "train_deliberator", "xe"
    title, section = "Deliberator", "xe"
    sections, length = ("model", "xe", "seed", "training_captions"), "xe.deliberator_epochs"
    reads = ("photos", "corpus.words", "modules", "features", "model")

    def plan(self, plan: Plan, view: str) -> Step:
        is_needed = plan.settings.trains_passes_in_turn and not plan.members
        return super().plan(plan, view) if is_needed else plan["xe"]

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        return plan["drafter/xe" if name == "model" else name]

    def training(self, step: Step) -> XeSettings:
        return step.settings.xe.of_deliberator()

    def fit(self, job: Job, folder: Path) -> None:
        import torch

        from cvlnm.models.caption_model import CaptionModel
        from cvlnm.stages.shared.captioner import ModelInputs
        from cvlnm.training.objectives import DeliberatorCrossEntropy

        inputs = ModelInputs(job)
        model, device = inputs.model(), inputs.hardware.device
        assert isinstance(model, CaptionModel), "an ensemble's members train, not the ensemble"
        torch.manual_seed(job.settings.seed)
        captions = inputs.targets().words[inputs.split("train").all_rows()]
        model.add_deliberator(job.settings.model.deliberator, captions)
        model.drafter.requires_grad_(False)
        objective = DeliberatorCrossEntropy(self.training(job.step))
        inputs.fit(model.to(device), objective, folder)


STAGE = Deliberator()
