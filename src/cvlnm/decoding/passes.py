"""Drafts a caption and, where the model deliberates, revises it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.consensus import Consensus
from cvlnm.decoding.constraints import Constraints
from cvlnm.decoding.ensemble import AnyModel, JointDecoder
from cvlnm.errors import CvlnmError
from cvlnm.language.modules import MODULES
from cvlnm.models.cvlnm import Cvlnm
from cvlnm.models.decoder import Decoder, Images
from cvlnm.models.rows import Rows
from cvlnm.settings.decoding import DecodingSettings

type Search = Callable[[Decoder, Any, Rows, int], Tensor]


class Captions(NamedTuple):
    """Both passes' tokens [images, max_words]. A single-pass model's final caption is its draft."""

    draft: Tensor
    final: Tensor


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Turn off dropout and gradients, and restore the model's mode afterwards."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)


def cut_off_module(model: AnyModel, settings: DecodingSettings) -> None:
    if settings.without_module:
        for drafter in (part for part in model.modules() if isinstance(part, Cvlnm)):
            drafter.cut_off = MODULES.index(settings.without_module)


def search_for(model: AnyModel, settings: DecodingSettings) -> Search:
    """Return the search that the settings ask for, and cut off any module that they leave out."""
    cut_off_module(model, settings)
    constraints = Constraints.of(model, settings)
    if not settings.consensus:
        return partial(beam_search, settings=settings, constraints=constraints)
    if not model.idf:
        raise CvlnmError(
            "decoding.consensus needs rarity.safetensors, which this model's folder lacks. Copy "
            "the whole folder again, or add redo=xe to --config."
        )
    device, memory = next(model.parameters()).device, None
    if settings.memory:
        assert model.caption_memory, "whoever loads a model checks that it has its memory"
        memory = model.caption_memory.to(device)
    return Consensus(settings, model.idf.to(device), model.max_words, constraints, memory)


def describe(model: AnyModel, images: Images, search: Search, revise: bool = True) -> Captions:
    rows = images.rows()
    if isinstance(search, Consensus):
        search = search.for_new_batch(images, follows_scst=bool(model.xe_model))
        if model.xe_model and search.draws_references:
            describe(model.xe_model, images, search.take_references, revise)
    with evaluating(model):
        drafting = model.prepare_drafting(images)
        draft = search(model.drafter, drafting, rows, model.max_words)
        if not (revise and model.deliberator):
            return Captions(draft, draft)
        reviser, context = second_pass(model, images, drafting, draft)
        return Captions(draft, search(reviser, context, rows, model.max_words))


def second_pass(
    model: AnyModel, images: Images, drafting: Any, draft: Tensor
) -> tuple[Decoder, Any]:
    """Return the decoder that writes the final caption, and its context."""
    assert model.deliberator, "a single-pass model does not deliberate"
    deliberation = model.prepare_deliberation(images, drafting, draft)
    if model.settings.deliberator.with_drafter:
        return JointDecoder([model.drafter, model.deliberator]), [drafting, deliberation]
    return model.deliberator, deliberation
