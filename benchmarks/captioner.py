"""XE steps, SCST steps and beam search: ours, and the plain transcription's."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.endings import Endings
from benchmarks.reward import library_reward
from benchmarks.standard import WORDS, Work
from benchmarks.timing import Rounds
from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.passes import Captions, describe
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.models.batches import Batch
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Images
from cvlnm.models.products import one_pass
from cvlnm.runtime.graphs import replayed
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.settings.training import ScstSettings, XeSettings
from cvlnm.training.learner import Learner
from cvlnm.training.objectives import CrossEntropy, Objective, SelfCritical
from transcription import decoding, losses
from transcription.layers import PlainDecoder

XE, SCST, DECODING = XeSettings(), ScstSettings(), DecodingSettings()
BEAM_IMAGES = 50


def xe(work: Work) -> Rounds:
    return training(work, CrossEntropy(XE))


def scst(work: Work) -> Rounds:
    reward = TokenScorer(work.photos, work.vocabulary, count_end=True).as_reward(work.hardware)
    return training(work, SelfCritical(SCST, reward, usual_modules(work)))


def beam(work: Work) -> Rounds:
    model, endings = scripted_model(work)

    search = partial(beam_search, settings=DECODING)

    def decode(images: Images) -> Captions:
        with one_pass(model, work.hardware.dtype):
            return describe(model, images, search)

    decode = replayed(decode, work.hardware, "decoding")
    return rounds(work, endings, lambda batch: decode(batch.images), BEAM_IMAGES)


def plain_xe(work: Work) -> Rounds:
    return plain_training(work, partial(losses.xe_loss, settings=XE), sampling=False)


def plain_scst(work: Work) -> Rounds:
    def loss(model: CaptionModel, batch: Batch) -> Tensor:
        def reward(image: Tensor, tokens: Tensor) -> Tensor:
            return library_reward(work, batch.photos[image.numpy()], tokens)

        return losses.scst_loss(model, batch.images, reward, usual_modules(work), SCST)

    return plain_training(work, loss, sampling=True)


def plain_beam(work: Work) -> Rounds:
    model, endings = work.model(), Endings(work.hardware.device)
    endings.bind_plain(PlainDecoder, sampling=False)

    def decode(batch: Batch) -> None:
        decoding.describe(model, batch.images, decoding.beam_search, DECODING.beam)

    return rounds(work, endings, decode, BEAM_IMAGES)


def training(work: Work, objective: Objective) -> Rounds:
    learner, endings = scripted_learner(work, objective)
    return rounds(work, endings, partial(learn, learner))


def scripted_learner(work: Work, objective: Objective) -> tuple[Learner, Endings]:
    model, endings = scripted_model(work)
    learner = Learner(model, objective, work.hardware)
    return learner, endings


def learn(learner: Learner, batch: Batch) -> None:
    learner.step(batch, XE.learning_rate)


def plain_training(
    work: Work, loss: Callable[[CaptionModel, Batch], Tensor], sampling: bool
) -> Rounds:
    model, endings = work.model(), Endings(work.hardware.device)
    endings.bind_plain(PlainDecoder, sampling)
    optimiser = torch.optim.Adam(model.parameters(), XE.learning_rate)

    def step(batch: Batch) -> None:
        optimiser.zero_grad()
        loss(model, batch).backward()
        nn.utils.clip_grad_value_(model.parameters(), XE.gradient_clip)
        optimiser.step()

    return rounds(work, endings, step)


def scripted_model(work: Work) -> tuple[CaptionModel, Endings]:
    model, endings = work.model(), Endings(work.hardware.device)
    if not work.hardware.fixed_shapes:  # Where they are fixed, all steps run whatever is written.
        for decoder in filter(None, (model.drafter, model.deliberator)):
            endings.bind(decoder)
    return model, endings


def rounds(work: Work, endings: Endings, action: Callable[[Batch], object], *images: int) -> Rounds:
    def prepare(number: int) -> Callable[[], object]:
        batch = work.batch(number, *images)
        endings.follow(batch)
        return partial(action, batch)

    return prepare


def usual_modules(work: Work) -> Tensor:
    return torch.arange(WORDS, device=work.hardware.device) % 4
