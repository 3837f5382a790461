"""Adam or AdamW, with a rate for each part of the model."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from cvlnm.errors import CvlnmError
from cvlnm.settings.messages import suggest
from cvlnm.settings.training import TrainingSettings


def build_optimiser(
    model: nn.Module, settings: TrainingSettings
) -> tuple[torch.optim.Adam, list[float]]:
    """Return the optimiser and each group's factor on the rate. A rate of 0 freezes a part.

    By default all weights are one group in the model's order, as old checkpoints have them.
    """
    groups: dict[tuple[float, float], list[Tensor]] = defaultdict(list)
    for weight, rate in rates_of(model, settings).items():
        if not rate:
            weight.requires_grad_(False)
        decay = settings.weight_decay if weight.dim() > 1 else 0  # Not on biases and norms.
        groups[rate / settings.learning_rate, decay].append(weight)
    kind = torch.optim.AdamW if settings.weight_decay else torch.optim.Adam
    described = [{"params": own, "weight_decay": decay} for (_, decay), own in groups.items()]
    return kind(described, fused=True), [factor for factor, _ in groups]


def rates_of(model: nn.Module, settings: TrainingSettings) -> dict[Tensor, float]:
    """Each weight has that of the smallest part that holds it."""
    rates: dict[Tensor, float] = dict.fromkeys(model.parameters(), settings.learning_rate)
    for name, rate in sorted(settings.part_rates.items()):  # A part comes before its own parts.
        weights = list(_part(model, name, settings).parameters())
        if rate and not any(weight.requires_grad for weight in weights):
            raise CvlnmError(
                f"{settings.stage}.part_rates: the model keeps all of {name} frozen, so a rate "
                "would do nothing. Remove it."
            )
        rates |= dict.fromkeys(weights, rate)
    if not any(rate and weight.requires_grad for weight, rate in rates.items()):
        raise CvlnmError(
            f"{settings.stage}.part_rates freezes the whole model. Give a part a rate."
        )
    return rates


def _part(model: nn.Module, name: str, settings: TrainingSettings) -> nn.Module:
    parts = {
        path: part
        for path, part in model.named_modules(remove_duplicate=False)
        if path and list(part.parameters())
    }
    if name in parts:
        return parts[name]
    outer = max((f"{path}." for path in parts if name.startswith(f"{path}.")), key=len, default="")
    inner = [x.removeprefix(outer) for x in parts if x.rpartition(".")[0] == outer[:-1]]
    hint = suggest(name.removeprefix(outer), inner) if inner else "Leave out that end."
    raise CvlnmError(
        f"{settings.stage}.part_rates: {outer[:-1] or 'the model'} has no part "
        f"{name.removeprefix(outer)}. {hint}"
    )
