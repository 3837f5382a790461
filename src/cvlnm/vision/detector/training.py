"""Trains the detector's branches, one after the other."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import batched, islice
from pathlib import Path

import torch
from detectron2.structures import Instances
from detectron2.utils.events import EventStorage
from torch import Tensor, nn

from cvlnm.data.boxes import BoxedImage
from cvlnm.runtime import distributed
from cvlnm.runtime.feeding import read_ahead
from cvlnm.runtime.hardware import Hardware
from cvlnm.runtime.training_run import open_run, progress_bar
from cvlnm.runtime.usage import lap
from cvlnm.settings import RuntimeSettings
from cvlnm.settings.vision import BranchSettings
from cvlnm.vision.detector.examples import Example, Photos, load_example, shuffled_forever
from cvlnm.vision.detector.network import Detector

MAX_GRADIENT_NORM = 10.0

type Losses = Callable[[Sequence[Tensor], list[Instances]], dict[str, Tensor]]


@dataclass
class BranchTrainer:
    detector: Detector
    photos: Photos
    settings: BranchSettings
    run_folder: Path
    runtime: RuntimeSettings

    def __post_init__(self) -> None:
        self.hardware = Hardware.choose(self.runtime)
        self.detector.place(self.hardware)
        if self.detector.settings.has_backbone:  # Then all layers that train are new.
            self.settings = self.settings.model_copy(update={"resnet_rate": 1.0})

    def train_objects(self, images: Sequence[BoxedImage]) -> None:
        detector = self.detector.train()
        resnet = nn.ModuleList([detector.trunk, detector.object_head])
        new_layers = nn.ModuleList([detector.rpn, detector.object_output])
        self._fit("Object branch", images, detector.object_losses, resnet, new_layers)

    def train_attributes(self, images: Sequence[BoxedImage]) -> None:
        detector = self.detector.eval()
        head = detector.attribute_head.train()
        head.load_state_dict(detector.object_head.state_dict())
        # Where no box has an attribute, the head stays that copy.
        if described := [image for image in images if any(image.attributes)]:
            losses, output = detector.attribute_losses, detector.attribute_output
            self._fit("Attribute branch", described, losses, head, output)
        head.eval()

    def _fit(
        self,
        title: str,
        images: Sequence[BoxedImage],
        losses_of: Losses,
        resnet: nn.Module,
        new_layers: nn.Module,
    ) -> None:
        settings, total = self.settings, self.settings.iterations
        optimiser = build_optimiser(resnet, new_layers, settings)
        losses_of = distributed.synchronised(nn.ModuleList([resnet, new_layers]), losses_of)
        filler = distributed.is_filler(settings.batch_images)
        with (
            open_run(
                self.run_folder, self.detector, optimiser, total, self.runtime.checkpoint_minutes
            ) as run,
            progress_bar(title, run, total) as bar,
            closing(self._batches(images, run.step)) as batches,
            lap("steps", total - run.step),
        ):
            for examples in batches:
                losses = compute_losses(losses_of, examples)
                terms = torch.stack(list(losses.values()))
                loss = distributed.loss_scale(len(examples), filler) * terms.sum()
                optimiser.zero_grad()
                if loss.requires_grad:
                    loss.backward()
                norm = nn.utils.clip_grad_norm_(self.detector.parameters(), MAX_GRADIENT_NORM)
                # One transfer, since each waits for the device.
                total_loss, total_norm, *values = torch.hstack([loss, norm, terms]).tolist()
                run.check_finite(total_loss, total_norm)
                for group in optimiser.param_groups:
                    group["lr"] = group["factor"] * learning_rate(settings, run.step)
                optimiser.step()
                run.advance({f"train/{name}": x for name, x in zip(losses, values, strict=True)})
                bar.set_postfix(loss=f"{total_loss:.3f}", refresh=False)
                bar.update()
        self.detector.eval()

    def _batches(
        self, images: Sequence[BoxedImage], step: int
    ) -> Generator[list[Example], None, None]:
        """Yield this process's part of each step's photos, from `step` on."""
        size, own = self.settings.batch_images, distributed.local_slice(self.settings.batch_images)

        def load(photos: Sequence[tuple[BoxedImage, bool]]) -> list[Example]:
            return [load_example(self.detector, self.photos, *photo) for photo in photos[own]]

        stream = batched(shuffled_forever(images, self.settings.seed, step * size), size)
        steps = islice(stream, self.settings.iterations - step)
        return read_ahead(load, steps, self.hardware.workers)


def compute_losses(losses_of: Losses, examples: list[Example]) -> dict[str, Tensor]:
    try:
        with EventStorage():  # detectron2 insists on somewhere to write its statistics.
            return losses_of([pixels for pixels, _ in examples], [truth for _, truth in examples])
    except FloatingPointError:  # The RPN notices divergence before there is a loss.
        return {"loss": torch.tensor(torch.nan)}


def build_optimiser(
    resnet: nn.Module, new_layers: nn.Module, settings: BranchSettings
) -> torch.optim.Optimizer:
    groups = [
        {"params": [p for p in layers.parameters() if p.requires_grad], "factor": factor}
        for layers, factor in ((resnet, settings.resnet_rate), (new_layers, 1.0))
    ]
    if settings.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=settings.weight_decay)
    return torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)


def learning_rate(settings: BranchSettings, step: int) -> float:
    warmth = min(1.0, (step + 1) / (settings.warm_up + 1))
    return settings.learning_rate * warmth * (0.1 if step >= settings.decay_at else 1.0)
