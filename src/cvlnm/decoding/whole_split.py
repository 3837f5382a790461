"""Captions the photos of a split, batch by batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from zlib import crc32

import torch
from torch import Tensor

from cvlnm.data.corpus import target_rows
from cvlnm.data.vocabulary import END
from cvlnm.decoding.confidence import confidence
from cvlnm.decoding.consensus import Consensus
from cvlnm.decoding.ensemble import AnyModel
from cvlnm.decoding.explanation import Explanation, explain
from cvlnm.decoding.passes import Captions, Search, describe, evaluating
from cvlnm.decoding.several import Sampler, Samples
from cvlnm.decoding.teacher_forcing import join_traces, teacher_force
from cvlnm.models.batches import PhotoSplit
from cvlnm.models.products import one_pass
from cvlnm.runtime.graphs import replayed
from cvlnm.runtime.hardware import Hardware

BATCH_IMAGES, OF_A_CAPTIONER = 50, 16


def batch_images(model: AnyModel, hardware: Hardware) -> int:
    """A pretrained captioner's long question and whole vocabulary would fill a laptop's memory."""
    is_small = model.settings.is_captioner and not hardware.on_gpu
    return OF_A_CAPTIONER if is_small else BATCH_IMAGES


def describe_all(
    model: AnyModel, split: PhotoSplit, places: Iterable[int], search: Search
) -> Captions:
    caption: Callable[..., Captions] = partial(describe, model, search=search)
    # Consensus launches so many kernels that an older driver needs much memory for their graph.
    if not isinstance(search, Consensus):
        caption = replayed(caption, split.hardware, "decoding")
    parts = list(map(caption, split.images(batched(places, batch_images(model, split.hardware)))))
    return Captions(*map(torch.cat, zip(*parts, strict=True)))


def confidence_of_all(model: AnyModel, split: PhotoSplit, captions: Tensor) -> list[float]:
    size = batch_images(model, split.hardware)
    batches = zip(split.images(batched(range(len(split)), size)), captions.split(size), strict=True)
    return [x for images, own in batches for x in confidence(model, images, own)]


def sample_all(model: AnyModel, split: PhotoSplit, sampler: Sampler) -> Iterator[Samples]:
    """Yield each batch's samples in order. A photo's random numbers are seeded by its id."""
    sample = replayed(sampler, split.hardware, "sampling")
    batches = list(batched(range(len(split)), batch_images(model, split.hardware)))
    for some, images in zip(batches, split.images(batches), strict=True):
        draws = sampler.draws([crc32(str(split.photos[i].id).encode()) for i in some])
        yield sample(images, draws)


def module_weights(model: AnyModel, split: PhotoSplit, drafts: Tensor) -> list[Tensor]:
    """Return the controller's weights [words, modules] for each draft, or [] if there is none."""
    weights: list[Tensor] = []
    if model.settings.is_pretrained:  # Finding that it has none would take long.
        return weights
    batches = split.images(batched(range(len(split)), BATCH_IMAGES))
    with evaluating(model):
        for images, tokens in zip(batches, drafts.split(BATCH_IMAGES), strict=True):
            context = model.prepare_drafting(images)
            drafted = teacher_force(model.drafter, context, images.rows(), tokens)
            if "modules" not in drafted.traces[0]:
                break
            logits, is_word = join_traces(drafted.traces, "modules"), drafted.aligned(tokens) > END
            own = (is_word & (drafted.caption == caption) for caption in range(len(tokens)))
            weights += [logits[rows].softmax(1) for rows in own]
    return weights


def explain_all(
    model: AnyModel, split: PhotoSplit, places: Sequence[int], ids: Sequence[Sequence[list[int]]]
) -> Iterator[Explanation]:
    """Explain the captions that were scored, given each photo's draft and final `ids`."""

    def tokens(some: Sequence[int], of_pass: int) -> Tensor:
        rows = target_rows([ids[place][of_pass] for place in some], END, model.max_words)
        return torch.from_numpy(rows[:, : model.max_words]).long().to(split.hardware.device)

    batches = list(batched(places, batch_images(model, split.hardware)))
    for some, images in zip(batches, split.images(batches), strict=True):
        with one_pass(model, split.hardware.dtype):
            own = explain(model, images, Captions(tokens(some, 0), tokens(some, 1)))
        yield from own
