"""The loop that XE and SCST share."""

import logging
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from cvlnm.evaluation.token_scores import Scorer, TokenScorer
from cvlnm.models.batches import PhotoSplit, Targets
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.products import one_pass
from cvlnm.runtime import distributed
from cvlnm.runtime.training_run import TrainingRun, open_run, progress_bar
from cvlnm.runtime.usage import lap
from cvlnm.settings.training import ScstSettings, TrainingSettings
from cvlnm.training.averaging import Average
from cvlnm.training.learner import Learner
from cvlnm.training.objectives import Objective, Terms
from cvlnm.training.schedules import sampled_share, step_rate
from cvlnm.training.validation import follow_references, greedy_cider

STEPS_AHEAD = 50
"""A GPU is given this many steps before their losses are read, so that it never waits."""

logger = logging.getLogger(__name__)


@dataclass
class Trainer:
    model: CaptionModel
    objective: Objective
    settings: TrainingSettings
    train: PhotoSplit
    val: PhotoSplit
    targets: Targets
    seed: int
    start_competes: bool = False
    """Whether the model is kept as it came if no epoch beats it."""
    val_reward: Scorer | None = None
    """If given, it chooses the best epoch in place of CIDEr-D."""
    unreported: Collection[str] = ()
    """Terms and scores that mean nothing in this run."""

    def __post_init__(self) -> None:
        self._stored = self.model.pretrained_weights()  # Before `part_rates` freezes any others.
        self._learner = Learner(self.model, self.objective, self.train.hardware)
        self._goal = "reward" if self.val_reward else "CIDEr"
        self._epoch_steps = self.settings.epoch_steps(len(self.train))

    def fit(
        self, title: str, folder: Path, checkpoint_minutes: float, **origin: str
    ) -> dict[str, Any]:
        """Leaves the model at the epoch that is kept, and returns a record of the run.

        The record has that epoch, every epoch's scores, and the `origin` of the run's first start.
        """
        epochs = self.settings.epochs
        steps, optimiser = epochs * self._epoch_steps, self._learner.optimiser
        with (
            open_run(folder, self.model, optimiser, steps, checkpoint_minutes, self._stored) as run,
            progress_bar(title, run, steps) as bar,
        ):
            origin = run.progress.setdefault("origin", origin)
            history = run.progress.setdefault("epochs", [])
            if self.start_competes and "best" not in run.progress:
                self._validate_and_keep_best(title, 0, run)
            self._learner.average = average = self._average(run)
            for epoch in range(len(history), epochs):
                if self._has_stalled(run):
                    message = "%s stops after epoch %d, since its best was epoch %d."
                    logger.info(message, title, epoch, run.progress["best"]["epoch"])
                    break
                bar.set_description_str(f"{title} epoch {epoch + 1}/{epochs}", refresh=False)
                with lap("steps", (epoch + 1) * self._epoch_steps - run.step):
                    self._train_epoch(epoch, run, bar)
                with average.in_model() if average else nullcontext():
                    history.append(self._validate_and_keep_best(title, epoch + 1, run))
                run.save()
        kept = self._keep(title, run)
        totals = run.progress.get("totals", {}).values()
        means = [{k: total / own["steps"] for k, total in own["terms"].items()} for own in totals]
        return {**origin, "best_epoch": kept, "validation": history, "training": means}

    def _has_stalled(self, run: TrainingRun) -> bool:
        if not (self.settings.stop_after and "best" in run.progress):
            return False
        waited = len(run.progress["epochs"]) - run.progress["best"]["epoch"]
        return waited >= self.settings.stop_after

    def _keep(self, title: str, run: TrainingRun) -> int:
        """Puts the weights that are kept into the model, and returns their epoch."""
        if self.settings.keep == "last" or not self.val:
            if self._learner.average:
                self._learner.average.put_in_model()
            return len(run.progress["epochs"])
        best = run.progress["best"]
        if best["epoch"] == 0:
            logger.warning(
                "%s did not raise validation %s, so its start is kept.", title, self._goal
            )
        run.load_weights(best["weights"])
        return best["epoch"]

    def _average(self, run: TrainingRun) -> Average | None:
        if not self.settings.average_over:
            return None
        steps = self.settings.average_over * self._epoch_steps
        average = Average(
            self.model, steps, self.settings.average_share, run.progress.get("average")
        )
        run.progress["average"] = average.weights
        return average

    def _train_epoch(self, epoch: int, run: TrainingRun, bar: tqdm) -> None:
        totals = run.progress.setdefault("totals", {}).setdefault(epoch, {"steps": 0, "terms": {}})
        ahead = STEPS_AHEAD if self.train.hardware.records_graphs else 1
        for taken in batched(self._steps(epoch, run), ahead):
            values = iter(torch.stack([x for terms, _ in taken for x in terms.values()]).tolist())
            steps = [dict(zip(x, values, strict=False), learning_rate=rate) for x, rate in taken]
            for number, step in enumerate(steps):
                run.check_finite(step["loss"], step["gradient_norm"], number)
                totals["steps"] += 1
                totals["terms"] = {k: totals["terms"].get(k, 0) + term for k, term in step.items()}
            run.advance(*({f"train/{k}": term for k, term in step.items()} for step in steps))
            bar.set_postfix(loss=f"{steps[-1]['loss']:.3f}", refresh=False)
            bar.update(len(steps))

    def _steps(self, epoch: int, run: TrainingRun) -> Iterator[tuple[Terms, float]]:
        """Takes the rest of the epoch's steps, and gives each one's terms and rate."""
        settings, average = self.settings, self._learner.average
        ciders = [scores.get(self._goal, 0) for scores in run.progress["epochs"]]
        start, sizes = (
            epoch * self._epoch_steps,
            (settings.batch_images, settings.captions_per_image),
        )
        share, is_scst = sampled_share(settings, epoch), isinstance(settings, ScstSettings)
        repeats = settings.repeats(len(self.train))
        batches = self.targets.shuffled(
            self.train, *sizes, (self.seed, epoch), run.step - start, share, is_scst, repeats
        )
        self.model.train()
        for step, batch in enumerate(batches, run.step + 1):
            rate = step_rate(settings, step, settings.epochs * self._epoch_steps, ciders)
            is_full = (step - start) * settings.batch_images <= repeats * len(self.train)
            terms = self._learner.step(batch, rate, average.pull(step) if average else 1, is_full)
            yield self._reported(terms), rate

    def _validate_and_keep_best(self, title: str, epoch: int, run: TrainingRun) -> dict[str, float]:
        """Validates, and keeps the weights if they are the best so far."""
        if not self.val:
            return {}
        scores = distributed.on_main(self._validate)
        goal = self._goal
        if "best" not in run.progress or scores[goal] > run.progress["best"][goal]:
            weights = deepcopy(run.weights())
            run.progress["best"] = {"epoch": epoch, goal: scores[goal], "weights": weights}
        run.log({f"val/{name}": value for name, value in scores.items()})
        with tqdm.external_write_mode():
            summary = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
            logger.info("%s epoch %d, validation: %s", title, epoch, summary)
        return scores

    @cached_property
    def _scorer(self) -> TokenScorer:
        return TokenScorer(self.val.photos, self.model.vocabulary, count_end=False)

    def _validate(self) -> dict[str, float]:
        with lap("validation", len(self.val)), one_pass(self.model, self.train.hardware.dtype):
            scores = greedy_cider(self.model, self.val, self._scorer, reward=self.val_reward)
            return self._reported(scores | follow_references(self.model, self.val, self.targets))

    def _reported[T](self, figures: dict[str, T]) -> dict[str, T]:
        return {name: x for name, x in figures.items() if name not in self.unreported}
