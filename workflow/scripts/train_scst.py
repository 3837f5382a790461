"""Train the XE model to raise the reward of its own samples, which is CIDEr-D by default."""

from contextlib import ExitStack, closing
from pathlib import Path

import torch

from cvlnm.evaluation.metric_inputs import resources_of, rewarded_metrics
from cvlnm.evaluation.reward import Reward
from cvlnm.files.text import write_json
from cvlnm.files.weights import load_tensors
from cvlnm.models.caption_model import CaptionModel
from cvlnm.runtime.distributed import is_main
from cvlnm.store.job import Job
from cvlnm.store.training import run_captioner_training
from cvlnm.training.caption_data import CaptionData, load_targets
from cvlnm.training.fitting import fit
from cvlnm.training.objectives import SelfCritical


def main(job: Job, checkpoints: Path) -> None:
    settings, metrics = job.settings.scst, rewarded_metrics(job.settings, job.sources)
    data = CaptionData(job.input.photos, job.input.features, job.settings)
    targets = load_targets(job.input.words, job.input.modules)
    model = data.load_model_to_train(job.input.model)
    photos = data.photos if metrics else []
    resources = resources_of(job.settings, job.sources, photos, job.input.tags, metrics)
    with ExitStack() as opened:

        def reward_on(split: str) -> Reward:
            reward = Reward(settings.reward, data.split(split).photos, model.vocabulary, resources)
            return opened.enter_context(closing(reward))

        reward = reward_on("train").for_training(data.hardware)
        val_reward = reward_on("val") if metrics and data.split("val") else None
        job.confirm_sources()
        usual_modules = load_tensors(job.input.modules)["usual_modules"]
        objective = SelfCritical(settings, reward, usual_modules.to(data.hardware.device))
        if not settings.dropout:
            model.without_dropout()
        torch.manual_seed(job.settings.seed)
        record = fit("SCST", model, objective, data, targets, checkpoints, val_reward)
    if is_main():
        if settings.keep_xe_model:
            model.xe_model = CaptionModel.load(job.input.model, allow_code=True)
        model.save(job.output.model)
        write_json(job.output.record, record)


if __name__ == "__main__":  # Further training processes import this file.
    run_captioner_training(main, snakemake)
