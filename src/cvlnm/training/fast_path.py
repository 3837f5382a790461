"""Checks that a GPU's fast path computes the loss and the gradients of the plain path."""

from copy import deepcopy

import numpy as np
import torch

from cvlnm.data.vocabulary import PAD
from cvlnm.models.batches import Batch, PhotoSplit, Targets
from cvlnm.models.caption_model import CaptionModel
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.training import XeSettings
from cvlnm.training.learner import Learner
from cvlnm.training.objectives import CrossEntropy

TOLERANCE = {torch.float32: 0.01, torch.bfloat16: 0.1}
"""Rounding alone differs far less, but it can also change a word of a draft."""
STEPS = 3
"""The first step of a shape runs as it is, the second is recorded, and the third is replayed."""


def compare_paths(
    model: CaptionModel, split: PhotoSplit, targets: Targets, settings: XeSettings
) -> dict[str, float]:
    """Return the relative errors of the loss and of the gradient, on the largest batch."""
    objective = CrossEntropy(settings.model_copy(update={"drafts": "greedy"}))
    plain = Hardware(split.hardware.device, split.hardware.dtype)
    found = []
    for hardware in (plain, split.hardware):
        batch = _largest_batch(split, hardware, targets, settings)
        learner = Learner(own := deepcopy(model).eval(), objective, hardware)
        loss = [learner.step(batch, rate=0)["loss"] for _ in range(STEPS)][-1]
        parts = (torch.zeros_like(x) if x.grad is None else x.grad for x in own.parameters())
        found.append({"loss": loss.cpu(), "gradient": torch.cat([x.cpu().ravel() for x in parts])})
        del learner, own  # The fast path must fit by itself, as it does in training.
    right, fast = found
    return {name: ((fast[name] - x).norm() / x.norm()).item() for name, x in right.items()}


def _largest_batch(
    split: PhotoSplit, hardware: Hardware, targets: Targets, settings: XeSettings
) -> Batch:
    """Pair the photos that have the most regions with the longest captions of the corpus."""
    counts = [split.store.count(photo.id) for photo in split.photos]
    places = np.argsort(counts)[-settings.batch_images :]
    (images,) = PhotoSplit(split.photos, "train", split.store, hardware).images([places.tolist()])
    longest = (targets.words != PAD).sum(1).argsort(descending=True)
    rows = longest[torch.arange(len(places) * settings.captions_per_image) % len(longest)]
    words, modules = (x[rows].long().to(hardware.device) for x in targets)
    return Batch(places, images, words, modules)
