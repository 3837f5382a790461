"""Tells whether a training diverged or learnt nothing from the photos.

Each test needs evidence against the model, so a question that few photos leave open refuses none.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import END, PAD, UNK
from cvlnm.decoding.passes import evaluating, second_pass
from cvlnm.decoding.sampling import greedy
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.decoding.whole_split import BATCH_IMAGES, describe_all
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.models.batches import Batch, PhotoSplit, Targets
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Images
from cvlnm.models.products import one_pass

MOST_PHOTOS, MOST_SWAPS, CONFIDENCE = 200, 4, 0.99
OF_A_CAPTIONER = 10
"""These few photos show a pretrained captioner's gain, and each costs it much time."""
UNTRAINED, DIVERGED = 0.98, 1.25
"""Factors on the loss of guessing words by their frequency, which is where training starts."""
NO_GAIN = 0.002
"""The least gain that counts, in nats a token. A hundred photos of Flickr8k give about 0.3."""
LOST = 0.25
"""What keeps less than this share of a score or a gain has lost it."""
MANY_RARE = 0.27
"""Flickr8k has this share of words that are unknown or belong to one photo in 70 captions."""


class Estimate(NamedTuple):
    """A mean over photos, with one-sided confidence bounds."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray, least_deviation: float = 0) -> "Estimate":
        if (count := len(values)) < 2:
            return cls(values.mean(), -math.inf, math.inf)
        deviation = max(values.std(ddof=1), least_deviation)
        margin = stats.t.ppf(CONFIDENCE, count - 1) * deviation / math.sqrt(count)
        return cls(values.mean(), values.mean() - margin, values.mean() + margin)


class Evidence:
    """Measures models on a fixed sample of the training and validation photos."""

    def __init__(
        self, train: PhotoSplit, val: PhotoSplit, targets: Targets, photos: int = MOST_PHOTOS
    ) -> None:
        self._train, self._val, self._targets = (
            _sample(train, photos),
            _sample(val, photos),
            targets,
        )
        self._words = [targets.words[rows].long().flatten() for rows in train.caption_rows]

    def divergence(self, model: CaptionModel, of_pass: str) -> str | None:
        """Return the reason if this pass predicts its own training captions worse than a guess."""
        loss, guess = self._losses(model, self._train, of_pass), self._guess(model)
        if np.isfinite(loss).all() and Estimate.of(loss - DIVERGED * guess).low <= 0:
            return None
        return (
            f"The {of_pass}'s loss on the training captions is {loss.mean():.3g}, and a guess from "
            f"the words' frequencies alone has {guess.mean():.3g}."
        )

    def collapse(self, before: CaptionModel, after: CaptionModel) -> str | None:
        """Return the reason if SCST ruined the model.

        A sound SCST may raise the loss, or trade CIDEr-D for another reward, so both must show it.
        """
        passes = ["drafter", *["deliberator"] * bool(after.deliberator)]
        if not any(self.divergence(after, of_pass) for of_pass in passes):
            return None
        then, now = map(self._ciders, (before, after))
        if Estimate.of(now - LOST * then).high >= 0:
            return None
        return (
            f"CIDEr-D on the training photos fell from {100 * then.mean():.1f} to "
            f"{100 * now.mean():.1f}."
        )

    def blindness(self, model: CaptionModel, knew_words: bool) -> str | None:
        """Return the reason and the remedy if the model learnt nothing from the photos.

        `knew_words` says that it started from a trained captioner or language model.
        """
        val = self._gains(model, self._val) if self._val else None
        if val is not None and Estimate.of(val).low > NO_GAIN:
            return None
        if not knew_words and (rare := self._rare_share()) > MANY_RARE:
            return (
                f"The captions are too few: {rare:.0%} of their words are unknown or belong to a "
                "single photo, and no validation photos show a gain from their own features. "
                "Add captioned photos, fine-tune a trained model with start_from, or tune a "
                "pretrained captioner, as the experiment smolvlm of own.yaml does."
            )
        loss, guess = self._losses(model, self._train, "drafter"), self._guess(model)
        if Estimate.of(loss - UNTRAINED * guess).low > 0:
            return (
                f"Its loss on the training captions is {loss.mean():.3g}, and a guess from the "
                f"words' frequencies alone has {guess.mean():.3g}. Raise xe.epochs, or change "
                "xe.learning_rate or xe.warm_up."
            )
        if Estimate.of(train := self._gains(model, self._train)).high < NO_GAIN:
            return (
                "It predicts a training photo's captions no better from that photo than from "
                "another. Check that the photos and their features differ, and raise xe.epochs or "
                "change xe.learning_rate."
            )
        # A few validation photos may be alike by chance, so their own spread is not trusted.
        if val is not None and Estimate.of(val, train.std()).high < LOST * train.mean():
            return (
                f"A photo's own features lower the loss by {train.mean():.2f} in training, but by "
                f"{val.mean():.2f} in validation, so it has only memorised. Check that each "
                "caption names the right photo, or add captioned photos."
            )
        return None

    def _gains(self, model: CaptionModel, split: PhotoSplit) -> np.ndarray:
        """Return how much lower each photo's loss is with its own features than with others'."""
        shifts = range(1, 1 + max(1, min(MOST_SWAPS, len(split) - 1)))
        swapped = np.mean([self._losses(model, split, "final", shift) for shift in shifts], 0)
        return swapped - self._losses(model, split, "final")

    def _losses(
        self, model: CaptionModel, split: PhotoSplit, of_pass: str, shift: int = 0
    ) -> np.ndarray:
        """Return each photo's loss a token, given the features of the photo `shift` places away."""
        size = math.ceil(len(split) / math.ceil(len(split) / BATCH_IMAGES))
        losses = []
        with one_pass(model, split.hardware.dtype), evaluating(model):
            for batch in self._targets.in_order(split, size):
                objects, attributes, mask = (x.roll(shift, 0) for x in batch.images[:3])
                images = Images(objects, attributes, mask, batch.images.fixed)
                written = teacher_force(*_pass(model, images, of_pass), batch.rows(), batch.words)
                words = written.aligned(batch.words)
                each = torch.zeros_like(batch.words, dtype=torch.float32)
                each[written.caption, written.position] = F.cross_entropy(
                    written.logits.float(), words, reduction="none"
                )
                losses.append(_mean_by_photo(each, batch))
        return np.concatenate(losses)

    def _guess(self, model: CaptionModel) -> np.ndarray:
        """Return each training photo's loss when words are guessed by their frequency."""
        words = torch.cat(self._words)
        counts = 1 + words[words != PAD].bincount(minlength=len(model.vocabulary))
        losses = -(counts / counts.sum()).log().to(self._train.hardware.device)
        batches = self._targets.in_order(self._train, BATCH_IMAGES)
        return np.concatenate([_mean_by_photo(losses[batch.words], batch) for batch in batches])

    def _ciders(self, model: CaptionModel) -> np.ndarray:
        split, places = self._train, np.arange(len(self._train))
        with one_pass(model, split.hardware.dtype):
            captions = describe_all(model, split, places.tolist(), greedy).final
        return TokenScorer(split.photos, model.vocabulary, False)(places, captions).numpy()

    def _rare_share(self) -> float:
        words = torch.cat(self._words)
        words = words[(words > END) | (words == UNK)]
        photos = torch.cat([own.unique() for own in self._words]).bincount()
        return ((words == UNK) | (photos[words] == 1)).double().mean().item()


def _pass(model: CaptionModel, images: Images, name: str) -> tuple[Any, Any]:
    """Return the decoder and context of the `drafter`, `deliberator` or `final` pass."""
    drafting = model.prepare_drafting(images)
    if name == "drafter" or not model.deliberator:
        return model.drafter, drafting
    draft = greedy(model.drafter, drafting, images.rows(), model.max_words)
    if name == "final":
        return second_pass(model, images, drafting, draft)
    return model.deliberator, model.prepare_deliberation(images, drafting, draft)


def _mean_by_photo(losses: Tensor, batch: Batch) -> np.ndarray:
    """Average over the tokens that a model may write, which UNK is not."""
    counted = (batch.words != PAD) & (batch.words != UNK)
    totals, counts = (x.view(len(batch.photos), -1).sum(1) for x in (losses * counted, counted))
    return (totals / counts.clamp(min=1)).double().cpu().numpy()


def _sample(split: PhotoSplit, count: int) -> PhotoSplit:
    """Return some photos in random order, since neighbours in a data set are often alike."""
    if not split:
        return split
    places = np.random.default_rng(0).permutation(len(split))[:count]
    photos = [split.photos[place] for place in places]
    sample = PhotoSplit(photos, photos[0].split, split.store, split.hardware)
    sample.caption_rows = [split.caption_rows[place] for place in places]
    return sample
