"""What changes as a run goes on. Each is a function of the past, so a resumed run agrees."""

import math
from collections.abc import Sequence

from cvlnm.settings.training import TrainingSettings, XeSettings


def step_rate(settings: TrainingSettings, step: int, steps: int, ciders: Sequence[float]) -> float:
    """Return the rate of a step from 1 to `steps`, after epochs that scored `ciders`."""
    warmed = step / (settings.warm_up + 1)
    if settings.schedule == "steps":
        return epoch_rate(settings, ciders) * min(1.0, warmed)
    if warmed <= 1:
        return settings.learning_rate * warmed
    if settings.schedule == "inverse-root":
        return settings.learning_rate / math.sqrt(warmed)
    progress = (step - settings.warm_up - 1) / (steps - settings.warm_up)
    return settings.learning_rate * (1 + math.cos(math.pi * progress)) / 2


def epoch_rate(settings: TrainingSettings, ciders: Sequence[float]) -> float:
    """The learning rate of the epoch after those whose validation scores are `ciders`."""
    if settings.patience is None:
        return settings.learning_rate * settings.decay ** (len(ciders) // settings.decay_every)
    best, waited, decays = -math.inf, 0, 0
    for cider in ciders:
        best, waited = (cider, 0) if cider > best else (best, waited + 1)
        if waited == settings.patience:
            waited, decays = 0, decays + 1
    return settings.learning_rate * settings.decay**decays


def sampled_share(settings: TrainingSettings, epoch: int) -> float | None:
    """Return the share of input words that are the model's own, or None if it never samples."""
    if not (isinstance(settings, XeSettings) and settings.sampling_rise):
        return None
    return min(settings.sampling_limit, settings.sampling_rise * (epoch // settings.sampling_every))
