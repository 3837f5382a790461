"""One step of training: the forward pass, the gradients and the update."""

import logging

import torch
from torch import Tensor, nn

from cvlnm.models.batches import Batch
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.loop_body import compiling
from cvlnm.models.products import one_pass
from cvlnm.runtime import distributed
from cvlnm.runtime.graphs import replayed
from cvlnm.runtime.hardware import Hardware
from cvlnm.training.averaging import Average
from cvlnm.training.objectives import Objective, Terms

logger = logging.getLogger(__name__)


class Learner:
    average: Average | None = None
    """Of the weights, which each step then updates."""

    def __init__(
        self, model: CaptionModel, objective: Objective, hardware: Hardware, clip: float
    ) -> None:
        self.model, self.objective, self.hardware, self.clip = model, objective, hardware, clip
        self.optimiser = torch.optim.Adam(model.parameters(), fused=True)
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
        batch = batch._replace(photos=torch.as_tensor(batch.photos).to(device, non_blocking=True))
        return self._step(batch, *numbers, usual and self.compiles)

    def backpropagate(self, batch: Batch) -> Terms:
        """Leaves the gradients in the model, and returns the terms of the loss."""
        self.optimiser.zero_grad()
        with one_pass(self.model, self.hardware.dtype):
            computed = self.objective.forward(self.model, batch)
        terms = self.objective.finish(computed, batch)
        terms["loss"].backward()
        distributed.average_gradients([x for x in self.model.parameters() if x.requires_grad])
        gradients = [weight.grad for weight in self.model.parameters() if weight.grad is not None]
        terms["gradient_norm"] = nn.utils.get_total_norm(gradients)
        return {name: term.detach() for name, term in terms.items()}

    def _learn(self, batch: Batch, rate: Tensor, pull: Tensor, compiles: bool) -> Terms:
        terms = self._compiled_if_possible(batch) if compiles else self.backpropagate(batch)
        nn.utils.clip_grad_value_(self.model.parameters(), self.clip, foreach=False)  # One pass.
        # A checkpoint brings its own values of both, perhaps from another device.
        self.optimiser.param_groups[0].update(lr=rate, capturable=self.hardware.on_gpu)
        self.optimiser.step()
        if self.average:
            self.average.update(pull)
        return terms

    def _compiled_if_possible(self, batch: Batch) -> Terms:
        try:
            with compiling(True):
                return self.backpropagate(batch)
        except torch._dynamo.exc.TorchDynamoException as error:
            self.compiles = False
            cause = str(error).partition("\n")[0]
            logger.warning("Could not compile the step, and going on more slowly: %s", cause)
        return self.backpropagate(batch)
