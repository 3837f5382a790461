"""Drafts a caption and, where the model deliberates, revises it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cvlnm.decoding.ensemble import Captioner
from cvlnm.models.decoder import Decoder, Images
from cvlnm.models.rows import Rows

type Search = Callable[[Decoder, Any, Rows, int], Tensor]


class Captions(NamedTuple):
    """Tokens [images, max_words]. A single-pass model's final caption is its draft."""

    draft: Tensor
    final: Tensor


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Without dropout or gradient."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)


def describe(model: Captioner, images: Images, search: Search, revise: bool = True) -> Captions:
    rows = images.rows()
    with evaluating(model):
        drafting = model.drafter.prepare(images)
        draft = search(model.drafter, drafting, rows, model.max_words)
        if not (revise and model.deliberator):
            return Captions(draft, draft)
        deliberation = model.prepare_deliberation(images, drafting, draft)
        return Captions(draft, search(model.deliberator, deliberation, rows, model.max_words))
