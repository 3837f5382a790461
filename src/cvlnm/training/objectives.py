"""The losses of XE and SCST: CVLNM's equations 15 and 19 to 21, and the deliberator's."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import Choice, Rollout, at_random, greedy, roll_out
from cvlnm.decoding.teacher_forcing import teacher_force, traced
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Decoder
from cvlnm.settings.model import ScstSettings, TrainingSettings, XeSettings
from cvlnm.training.batches import Batch

type Terms = dict[str, Tensor]
"""The `loss`, and parts of it that are worth plotting."""


class Objective(Protocol):
    def __call__(self, model: CaptionModel, batch: Batch) -> Terms: ...


def with_loss(terms: Terms, settings: TrainingSettings) -> Terms:
    loss = terms["draft"] + settings.syntax_weight * terms["syntax"]
    if "deliberation" in terms:
        loss = loss + settings.trade_off * terms["deliberation"]
    return {"loss": loss, **terms}


@dataclass
class CrossEntropy:
    settings: XeSettings

    def __call__(self, model: CaptionModel, batch: Batch) -> Terms:
        drafting = model.drafter.prepare(batch.images)
        drafted = teacher_force(model.drafter, drafting, batch.image, batch.words)
        targets, modules = drafted.aligned(batch.words), drafted.aligned(batch.modules)
        terms = {
            "draft": self._language_loss(drafted.logits, targets),
            "syntax": F.cross_entropy(traced(drafted.traces, "modules"), modules),
        }
        if model.deliberator:
            draft = describe(model, batch.images, greedy, revise=False).draft
            deliberation = model.prepare_deliberation(batch.images, drafting, draft)
            revised = teacher_force(model.deliberator, deliberation, batch.image, batch.words)
            terms["deliberation"] = self._language_loss(revised.logits, targets)
        return with_loss(terms, self.settings)

    def _language_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(logits, targets, label_smoothing=self.settings.label_smoothing)


@dataclass
class SelfCritical:
    settings: ScstSettings
    reward: TokenScorer
    usual_modules: Tensor
    """Each word's most frequent module, since no reference's labels line up with a sample."""
    choose: Choice = at_random

    def __call__(self, model: CaptionModel, batch: Batch) -> Terms:
        by_greedy = self.settings.baseline == "greedy"
        best = None
        if by_greedy or model.deliberator:
            best = describe(model, batch.images, greedy, revise=by_greedy)

        drafting = model.drafter.prepare(batch.images)
        sampled = self._sample(model, model.drafter, drafting, batch)
        terms = self._policy_terms("draft", sampled, batch, best.draft if best else None)
        modules = self.usual_modules[sampled.words]
        terms["syntax"] = F.cross_entropy(traced(sampled.traces, "modules"), modules)
        if model.deliberator and best:
            deliberation = model.prepare_deliberation(batch.images, drafting, best.draft)
            sampled = self._sample(model, model.deliberator, deliberation, batch)
            terms |= self._policy_terms("deliberation", sampled, batch, best.final)
        return with_loss(terms, self.settings)

    def _sample(self, model: CaptionModel, decoder: Decoder, context: Any, batch: Batch) -> Rollout:
        each_image = torch.arange(len(batch.photos), device=batch.image.device)
        image = each_image.repeat_interleave(self.settings.captions_per_image)
        return roll_out(decoder, context, image, model.max_words, self.choose)

    def _policy_terms(
        self, name: str, sampled: Rollout, batch: Batch, greedy_tokens: Tensor | None
    ) -> Terms:
        samples = self.settings.captions_per_image
        rewards = self.reward(batch.photos.repeat(samples), sampled.tokens).view(-1, samples)
        if self.settings.baseline == "greedy" and greedy_tokens is not None:
            baseline = self.reward(batch.photos, greedy_tokens)[:, None]
        else:
            baseline = (rewards.sum(1, keepdim=True) - rewards) / (samples - 1)
        advantage = (rewards - baseline).flatten().to(sampled.log_probabilities)
        loss = -(advantage[sampled.caption] * sampled.log_probabilities).mean()
        return {name: loss, f"{name}_reward": rewards.mean()}
