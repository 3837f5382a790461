"""The captioner after self-critical training, which is the final one."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from cvlnm.data.photos import load_photos
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.measures import Metric, not_english
from cvlnm.evaluation.metric_names import Locate, metric_of_score
from cvlnm.settings import Settings
from cvlnm.stages.shared.metric_inputs import models_of, resources_of, sources_of
from cvlnm.stages.shared.stage import Sources
from cvlnm.stages.shared.training import CaptionerTraining
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.step import Step


class Scst(CaptionerTraining):
    rule, target = "train_scst", "scst"
    title, section = "SCST", "scst"
    sections, length = ("scst", "seed", "training_captions"), "scst.epochs"
    reads = ("photos", "corpus.words", "modules", "features", "model", "tags")

    def plan(self, plan: Plan, view: str) -> Step:
        if plan.members:
            return plan["ensemble"]
        return super().plan(plan, view) if plan.settings.scst.epochs else plan["xe"]

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "tags" and not any("tagger" in x.needs for x in _rewarded(plan.settings)):
            return None
        return plan["xe" if name == "model" else name]

    def sources(self, plan: Plan, view: str) -> Sources:
        return sources_of(plan, _rewarded(plan.settings))

    def run_folder(self, job: Job) -> Path:
        """A reward's downloads are not read for this name, since they may be all of COCO."""
        files = SimpleNamespace(**vars(job.input) | {"downloads": []})
        return super().run_folder(replace(job, input=files))

    def fit(self, job: Job, folder: Path) -> None:
        import torch

        from cvlnm.evaluation.reward import Reward
        from cvlnm.files.weights import load_tensors
        from cvlnm.models.caption_model import CaptionModel
        from cvlnm.stages.shared.captioner import ModelInputs
        from cvlnm.training.objectives import SelfCritical

        inputs = ModelInputs(job)
        model = inputs.model()
        assert isinstance(model, CaptionModel), "an ensemble's members train, not the ensemble"
        settings, metrics = job.settings.scst, _rewarded(job.settings, models_of(job))
        resources = resources_of(job, load_photos(job.input.photos) if metrics else [], metrics)
        with ExitStack() as opened:

            def reward_on(split: str) -> Reward:
                photos = inputs.split(split).photos
                return opened.enter_context(
                    closing(Reward(settings.reward, photos, model.vocabulary, resources))
                )

            reward = reward_on("train").for_training(inputs.hardware)
            val_reward = reward_on("val") if metrics else None
            for source in job.step.sources.values():
                source.confirm()
            usual_modules = load_tensors(job.input.modules)["usual_modules"]
            objective = SelfCritical(settings, reward, usual_modules.to(inputs.hardware.device))
            torch.manual_seed(job.settings.seed)
            inputs.fit(model, objective, folder, val_reward)


def _rewarded(settings: Settings, locate: Locate = str) -> list[Metric]:
    """Each once, and without CIDEr-D, which is scored on the model's own tokens."""
    metrics = {}
    for name in (name for name in settings.scst.reward if name != "CIDEr"):
        try:
            metric = metric_of_score(name, locate)
        except CvlnmError as error:
            raise CvlnmError(f"scst.reward: {error}") from None
        if not metric.of_one_caption:
            raise CvlnmError(
                f"scst.reward: {name} is a score of many captions together. "
                "Choose a metric of one caption."
            )
        if metric.english_only and not settings.text.is_english:
            raise CvlnmError(f"scst.reward: {name} cannot be used. {not_english(metric)}")
        metrics[tuple(metric.headings)] = metric
    return list(metrics.values())


STAGE = Scst()
