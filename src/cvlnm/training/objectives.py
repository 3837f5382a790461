"""XE and SCST: a step's forward pass, and the weighted sum of the loss's terms (equation 21)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from cvlnm.data.vocabulary import PAD
from cvlnm.decoding.passes import Search, describe, evaluating
from cvlnm.decoding.replay import roll_out_for_gradient
from cvlnm.decoding.sampling import Rollout, at_random, greedy, sampled
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.evaluation.tensor_cider import TensorCider
from cvlnm.evaluation.token_scores import Scorer
from cvlnm.models.batches import Batch
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Decoder
from cvlnm.runtime import distributed
from cvlnm.runtime.graphs import between_graphs
from cvlnm.settings.training import ScstSettings, TrainingSettings, XeSettings
from cvlnm.training.accumulation import Whole, restoring_random_state
from cvlnm.training.loss_term import Passes, language_loss
from cvlnm.training.losses import LOSSES

type Terms = dict[str, Tensor]

DRAFTING: dict[str, Search] = {"greedy": greedy, "sampled": sampled}


class Objective(Protocol):
    @property
    def settings(self) -> TrainingSettings: ...

    def forward(self, model: CaptionModel, batch: Batch) -> Terms:
        """All that the model computes. In fixed shapes it never waits for the device."""

    def finish(self, computed: Terms, batch: Batch, whole: Whole | None = None) -> Terms:
        """The `loss`, and parts of it that are worth plotting. Micro-batches' add up."""

    def count_tokens(self, model: CaptionModel, parts: Sequence[Batch]) -> Terms:
        """Count each pass's tokens in these micro-batches, before `forward` goes along them."""


def weights_of(settings: TrainingSettings) -> dict[str, float]:
    """Return the weight of each term of the loss that is in use."""
    declared = {name: term.weight(settings) for name, term in LOSSES.items() if term.weight}
    return declared | settings.loss_weights


def with_loss(terms: Terms, settings: TrainingSettings) -> Terms:
    weights = weights_of(settings)
    parts = [weights[name] * term for name, term in terms.items() if name in weights]
    return {"loss": sum(parts[1:], parts[0]), **terms}


def without_none(terms: Mapping[str, Tensor | None]) -> Terms:
    return {name: term for name, term in terms.items() if term is not None}


def draft_to_revise(model: CaptionModel, batch: Batch, settings: TrainingSettings) -> Tensor:
    return describe(model, batch.images, DRAFTING[settings.drafts], revise=False).draft


def token_share(tokens: Tensor, batch: Batch, whole: Whole | None, of_pass: str) -> Tensor | float:
    """Every loss is a mean over tokens, of which processes and micro-batches have more or fewer."""
    count = (tokens != PAD).sum()
    if whole:
        return count * whole.token_shares[of_pass]
    return distributed.loss_scale(count, batch.filler)


@dataclass
class CrossEntropy:
    settings: XeSettings

    def forward(self, model: CaptionModel, batch: Batch) -> Terms:
        drafting = model.prepare_drafting(batch.images)
        references = batch.rows(), batch.words, batch.sampled
        drafted = teacher_force(model.drafter, drafting, *references)
        revised = None
        if model.deliberator:
            draft = draft_to_revise(model, batch, self.settings)
            deliberation = model.prepare_deliberation(batch.images, drafting, draft)
            revised = teacher_force(model.deliberator, deliberation, *references)
        passes = Passes(self, model, batch, drafting, drafted, revised)
        return without_none({name: LOSSES[name].xe(passes) for name in weights_of(self.settings)})

    def finish(self, computed: Terms, batch: Batch, whole: Whole | None = None) -> Terms:
        share = token_share(batch.words, batch, whole, "both")
        return with_loss({name: share * term for name, term in computed.items()}, self.settings)

    def count_tokens(self, model: CaptionModel, parts: Sequence[Batch]) -> Terms:
        return {"both": (torch.cat([part.words for part in parts]) != PAD).sum()}


class DeliberatorCrossEntropy(CrossEntropy):
    """The drafter is frozen, and works as it does in decoding."""

    def forward(self, model: CaptionModel, batch: Batch) -> Terms:
        assert model.deliberator, "a single-pass model does not deliberate"
        with evaluating(model):
            drafting, rows = model.prepare_drafting(batch.images), batch.images.rows()
            draft = DRAFTING[self.settings.drafts](model.drafter, drafting, rows, model.max_words)
        deliberation = model.prepare_deliberation(batch.images, drafting, draft)
        references = batch.rows(), batch.words, batch.sampled
        revised = teacher_force(model.deliberator, deliberation, *references)
        return {"deliberation": language_loss(revised, batch, self.settings)}


@dataclass
class SelfCritical:
    settings: ScstSettings
    reward: Scorer | TensorCider
    usual_modules: Tensor
    """Each word's most frequent module, since no reference's labels line up with a sample."""

    def forward(self, model: CaptionModel, batch: Batch) -> Terms:
        computed: Terms = {}
        draft = None
        if self.settings.baseline == "greedy":
            computed = self._greedy_captions(model, batch)
            draft = computed["draft_greedy"] if self.settings.drafts == "greedy" else None

        drafting = model.prepare_drafting(batch.images)
        drafted, revised = self._sample(model, model.drafter, drafting, batch), None
        computed["draft_tokens"] = drafted.tokens
        if model.deliberator and self.settings.revises:
            if draft is None:
                draft = draft_to_revise(model, batch, self.settings)
            deliberation = model.prepare_deliberation(batch.images, drafting, draft)
            revised = self._sample(model, model.deliberator, deliberation, batch)
            computed["deliberation_tokens"] = revised.tokens
        passes = Passes(self, model, batch, drafting, drafted, revised)
        return computed | without_none(
            {x: LOSSES[x].scst(passes) for x in weights_of(self.settings)}
        )

    def finish(self, computed: Terms, batch: Batch, whole: Whole | None = None) -> Terms:
        terms: Terms = {}
        for name in (name for name in LOSSES if name in computed):
            if f"{name}_tokens" in computed:
                terms |= self._policy_terms(name, computed, batch, whole)
            else:
                share = token_share(computed["draft_tokens"], batch, whole, "draft")
                terms[name] = share * computed[name]
        return with_loss(terms, self.settings)

    def count_tokens(self, model: CaptionModel, parts: Sequence[Batch]) -> Terms:
        """Only sampling tells. The passes' totals differ, so no later factor could make up."""
        passes = ["draft", "deliberation"][: 1 + bool(model.deliberator and self.settings.revises)]
        counts = parts[0].words.new_zeros(len(passes))
        with restoring_random_state():
            for part in parts:
                computed = self.forward(model, part)
                counts += torch.stack([(computed[f"{x}_tokens"] != PAD).sum() for x in passes])
                del computed  # With its activations.
        return dict(zip(passes, counts, strict=True))

    def _greedy_captions(self, model: CaptionModel, batch: Batch) -> Terms:
        """Each pass writes alone, as it does when it samples."""
        search = partial(greedy, rows=batch.images.rows(), max_words=model.max_words)
        with evaluating(model):
            drafting = model.prepare_drafting(batch.images)
            captions = {"draft_greedy": (draft := search(model.drafter, drafting))}
            if model.deliberator and self.settings.revises:
                deliberation = model.prepare_deliberation(batch.images, drafting, draft)
                captions["deliberation_greedy"] = search(model.deliberator, deliberation)
        return captions

    def _sample(self, model: CaptionModel, decoder: Decoder, context: Any, batch: Batch) -> Rollout:
        rows = batch.images.rows(self.settings.captions_per_image)
        return roll_out_for_gradient(decoder, context, rows, model.max_words, at_random)

    def _policy_terms(self, name: str, computed: Terms, batch: Batch, whole: Whole | None) -> Terms:
        samples, tokens = self.settings.captions_per_image, computed[f"{name}_tokens"]
        captions = tokens.unflatten(0, (-1, samples))
        if self.settings.baseline == "greedy":
            captions = torch.cat([captions, computed[f"{name}_greedy"][:, None]], 1)
            rewards, baseline = self._rewards(batch, captions).split(samples, 1)
        else:
            rewards = self._rewards(batch, captions)
            baseline = (rewards.sum(1, keepdim=True) - rewards) / (samples - 1)
        advantage = (rewards - baseline).flatten().to(computed[name])
        loss = -(advantage * computed[name]).sum() / (tokens != PAD).sum()
        reward = rewards.sum() / (whole.photos * samples) if whole else rewards.mean()
        return {name: token_share(tokens, batch, whole, name) * loss, f"{name}_reward": reward}

    def _rewards(self, batch: Batch, captions: Tensor) -> Tensor:
        """[images, captions], from their tokens."""
        reward, photos = self.reward, torch.as_tensor(batch.photos)
        if isinstance(reward, TensorCider):
            return reward(photos, captions)
        rewards = captions.new_zeros(captions.shape[:2], dtype=torch.float64)

        def on_host() -> None:
            places = photos.cpu().numpy().repeat(captions.shape[1])
            rewards.copy_(reward(places, captions.flatten(0, 1)).view_as(rewards))

        between_graphs(on_host)
        return rewards
