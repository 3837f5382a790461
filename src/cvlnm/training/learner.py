"""One step of training: the forward pass, the gradients and the update."""

import logging
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cvlnm.errors import CvlnmError
from cvlnm.models.batches import Batch
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.loop_body import compiling
from cvlnm.models.products import one_pass
from cvlnm.runtime import distributed
from cvlnm.runtime.graphs import is_recording, replayed
from cvlnm.runtime.hardware import Hardware
from cvlnm.runtime.repeating import commit, with_fallback
from cvlnm.settings.training import ScstSettings
from cvlnm.training.accumulation import Whole, micro_batches
from cvlnm.training.averaging import Average
from cvlnm.training.objectives import Objective, Terms
from cvlnm.training.optimiser import build_optimiser

logger = logging.getLogger(__name__)


class Learner:
    average: Average | None = None
    """A moving average of the weights, which each step then updates."""

    def __init__(self, model: CaptionModel, objective: Objective, hardware: Hardware) -> None:
        self.model, self.objective, self.hardware = model, objective, hardware
        self.optimiser, self._factors = build_optimiser(model, objective.settings)
        self.compiles = hardware.compiles
        self._step = replayed(self._learn, hardware, "a training step")
        distributed.take_from_main(list(model.state_dict().values()))

    def step(self, batch: Batch, rate: float, pull: float = 1, usual: bool = True) -> Terms:
        """The terms of the loss, still on the device. The average moves by the share `pull`.

        A batch that is not of the `usual` size is too rare to compile for.
        """
        device = self.hardware.device
        # A graph would hold on to plain numbers. Adam takes only a float32 rate on a GPU.
        dtype = torch.float32 if self.hardware.on_gpu else torch.float64
        numbers = (torch.full((), x, dtype=dtype, device=device) for x in (rate, pull))
        photos: Any = torch.as_tensor(batch.photos).to(device, non_blocking=True)
        batch, compiles = batch._replace(photos=photos), usual and self.compiles
        try:
            return self._step(batch, *numbers, compiles)
        except torch.OutOfMemoryError as error:
            raise CvlnmError(self._memory_advice(len(photos))) from error
        except Exception as error:
            if compiles:
                error.add_note("If a compiled kernel is at fault, set runtime.compile to false.")
            raise

    def backpropagate(self, batch: Batch, compiles: bool = False) -> Terms:
        """Leaves the gradients in the model, and returns the terms of the loss."""
        run = self._compiled_if_possible if compiles else operator.call
        parts, whole = [batch], None
        if (count := self.objective.settings.micro_batches) > 1:
            parts = list(micro_batches(batch, count))
            whole = Whole.of(batch, run(partial(self._count_tokens, parts)))
        terms = run(partial(self._accumulate, parts, whole))
        distributed.average_gradients([x for x in self.model.parameters() if x.requires_grad])
        gradients = [weight.grad for weight in self.model.parameters() if weight.grad is not None]
        terms["gradient_norm"] = nn.utils.get_total_norm(gradients)
        return terms

    def _count_tokens(self, parts: list[Batch]) -> Terms:
        with one_pass(self.model, self.hardware.dtype):
            return self.objective.count_tokens(self.model, parts)

    def _accumulate(self, parts: list[Batch], whole: Whole | None) -> Terms:
        self.optimiser.zero_grad()
        first, *others = (self._add_gradients(part, whole) for part in parts)
        return {name: sum((x[name] for x in others), term) for name, term in first.items()}

    def _add_gradients(self, batch: Batch, whole: Whole | None) -> Terms:
        with one_pass(self.model, self.hardware.dtype):
            computed = self.objective.forward(self.model, batch)
        terms = self.objective.finish(computed, batch, whole)
        terms["loss"].backward()
        return {name: term.detach() for name, term in terms.items()}

    def _learn(self, batch: Batch, rate: Tensor, pull: Tensor, compiles: bool) -> Terms:
        terms = self.backpropagate(batch, compiles)
        commit()
        settings, weights = self.objective.settings, self.model.parameters()
        if settings.clip_norm:
            nn.utils.clip_grads_with_norm_(weights, settings.clip_norm, terms["gradient_norm"])
        else:
            nn.utils.clip_grad_value_(weights, settings.gradient_clip, foreach=False)  # One pass.
        is_recorded = self.hardware.on_gpu and torch.cuda.is_current_stream_capturing()
        for group, factor in zip(self.optimiser.param_groups, self._factors, strict=True):
            # A checkpoint brings its own values of both, perhaps from another device.
            group.update(lr=rate if factor == 1 else factor * rate, capturable=is_recorded)
        self.optimiser.step()
        if self.average:
            self.average.update(pull)
        return terms

    def _compiled_if_possible(self, work: Callable[[], Terms]) -> Terms:
        def attempt() -> Terms:
            with compiling(self.compiles):
                return work()

        # What fails only in a recording is the graph's fault.
        return attempt() if is_recording() else with_fallback(attempt, self._stop_compiling)

    def _stop_compiling(self, error: Exception) -> bool:
        """Take any error for the compiler's, since a kernel's errors have no class of their own."""
        if not self.compiles or isinstance(error, torch.OutOfMemoryError):
            return False
        self.compiles = False
        cause = str(error).partition("\n")[0]
        logger.warning("Could not compile the step, and going on more slowly: %s", cause)
        return True

    def _memory_advice(self, photos: int) -> str:
        settings = self.objective.settings
        stage = "scst" if isinstance(settings, ScstSettings) else "xe"
        at_once = math.ceil(photos / settings.micro_batches)
        remedy = (
            f"Set {stage}.micro_batches to {min(2 * settings.micro_batches, photos)} or more, "
            f"which takes the same {settings.batch_images} photos a step in smaller parts"
            if at_once > 1
            else f"Lower {stage}.captions_per_image, or choose a smaller model"
        )
        if self.hardware.records_graphs and distributed.world_size() > 1:
            remedy += ". Setting runtime.fixed_shapes to false also frees the memory of CUDA graphs"
        return f"A training step does not fit in the GPU (photos at once: {at_once}). {remedy}."
