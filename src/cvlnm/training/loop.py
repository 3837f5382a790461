"""The loop that XE and SCST share."""

import logging
import math
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from tqdm import tqdm

from cvlnm.checkpoints import Run, open_run
from cvlnm.evaluation.diagnostics import follow_references, greedy_cider
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.products import one_pass
from cvlnm.settings.model import TrainingSettings
from cvlnm.training.batches import Batch, PhotoSplit, Targets
from cvlnm.training.objectives import Objective

logger = logging.getLogger(__name__)


@dataclass
class Trainer:
    model: CaptionModel
    objective: Objective
    settings: TrainingSettings
    train: PhotoSplit
    val: PhotoSplit
    targets: Targets
    precision: torch.dtype
    seed: int
    start_competes: bool = False
    """Whether the model is kept as it came if no epoch beats it."""

    def __post_init__(self) -> None:
        self._optimiser = torch.optim.Adam(self.model.parameters(), fused=True)
        self._scorer = TokenScorer(self.val.photos, self.model.vocabulary, count_end=False)
        self._epoch_steps = math.ceil(len(self.train) / self.settings.batch_images)

    def fit(
        self, title: str, folder: Path, checkpoint_minutes: float, **origin: str
    ) -> dict[str, Any]:
        """Leaves the model at its best epoch, and returns a record of the run.

        The record has that epoch, all validation scores, and the `origin` of the run's first start.
        """
        epochs = self.settings.epochs
        steps = epochs * self._epoch_steps
        with (
            open_run(folder, self.model, self._optimiser, steps, checkpoint_minutes) as run,
            tqdm(total=steps, initial=run.step, unit="step", mininterval=1, smoothing=0.02) as bar,
        ):
            origin = run.progress.setdefault("origin", origin)
            history = run.progress.setdefault("epochs", [])
            if self.start_competes and "best" not in run.progress:
                self._judge(title, 0, run)
            for epoch in range(len(history), epochs):
                bar.set_description(f"{title} epoch {epoch + 1}/{epochs}", refresh=False)
                self._train_epoch(epoch, run, bar)
                history.append(self._judge(title, epoch + 1, run))
                run.save()
        best = run.progress["best"]
        if best["epoch"] == 0:
            logger.warning("%s did not raise validation CIDEr, so its start is kept.", title)
        self.model.load_state_dict(best["weights"])
        return {**origin, "best_epoch": best["epoch"], "validation": history}

    def _train_epoch(self, epoch: int, run: Run, bar: tqdm) -> None:
        settings = self.settings
        decayed = settings.learning_rate * settings.decay ** (epoch // settings.decay_every)
        self.model.train()
        for batch in self.targets.shuffled(
            self.train,
            settings.batch_images,
            settings.captions_per_image,
            seed=(self.seed, epoch),
            skip=run.step - epoch * self._epoch_steps,
        ):
            rate = decayed * min(1.0, (run.step + 1) / (settings.warm_up + 1))
            for group in self._optimiser.param_groups:
                group["lr"] = rate
            terms = self._step(batch, run) | {"learning_rate": rate}
            run.advance({f"train/{name}": value for name, value in terms.items()})
            bar.set_postfix(loss=f"{terms['loss']:.3f}", refresh=False)
            bar.update()

    def _step(self, batch: Batch, run: Run) -> dict[str, float]:
        self._optimiser.zero_grad()
        with one_pass(self.model, self.precision):
            terms = self.objective(self.model, batch)
        terms["loss"].backward()
        weights = list(self.model.parameters())
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        terms["gradient_norm"] = nn.utils.get_total_norm(gradients)
        run.check_finite(terms["loss"], terms["gradient_norm"])
        nn.utils.clip_grad_value_(weights, self.settings.gradient_clip)
        self._optimiser.step()
        return {name: value.item() for name, value in terms.items()}

    def _judge(self, title: str, epoch: int, run: Run) -> dict[str, float]:
        """Validates, and keeps the weights if they are the best so far."""
        with one_pass(self.model, self.precision):
            scores = greedy_cider(self.model, self.val, self._scorer)
            scores |= follow_references(self.model, self.val, self.targets)
        if "best" not in run.progress or scores["CIDEr"] > run.progress["best"]["CIDEr"]:
            weights = deepcopy(self.model.state_dict())
            run.progress["best"] = {"epoch": epoch, "CIDEr": scores["CIDEr"], "weights": weights}
        run.log({f"val/{name}": value for name, value in scores.items()})
        with tqdm.external_write_mode():
            summary = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
            logger.info("%s epoch %d, validation: %s", title, epoch, summary)
        return scores
