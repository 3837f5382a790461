"""What a model attended to as it wrote each word. It is recomputed, so decoding pays nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cvlnm.data.vocabulary import END
from cvlnm.decoding.ensemble import AnyModel
from cvlnm.decoding.passes import Captions, evaluating
from cvlnm.decoding.teacher_forcing import teacher_force, traced
from cvlnm.language.modules import ALL_MODULES
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.controller import without_function
from cvlnm.models.decoder import Decoder, Images
from cvlnm.models.layers import AdditiveAttention, AdditiveAttentions, MultiHeadAttention
from cvlnm.models.memory import Fact
from cvlnm.models.products import widened


class Attention(NamedTuple):
    """Of one word. What its decoder does not have is None."""

    word: str
    regions: list[float] | None
    module: str | None
    triplet: Fact | None
    draft: list[float] | None
    """Over the start token and the draft's words."""


class Explanation(NamedTuple):
    draft: list[Attention]
    final: list[Attention]


def explain(model: AnyModel, images: Images, captions: Captions) -> list[Explanation]:
    with evaluating(model):
        drafting = model.drafter.prepare(images)
        drafts = finals = _follow(model, model.drafter, drafting, images, captions.draft)
        if model.deliberator:
            deliberation = model.prepare_deliberation(images, drafting, captions.draft)
            finals = _follow(model, model.deliberator, deliberation, images, captions.final)
    return list(map(Explanation, drafts, finals))


def _follow(
    model: AnyModel, decoder: Decoder, context: Any, images: Images, tokens: Tensor
) -> list[list[Attention]]:
    with _watching(decoder) as seen:
        steps = teacher_force(decoder, context, images.rows(), tokens)
    weights = {name: torch.cat(parts) for name, parts in seen.items()}
    on_draft = [weights.pop(name) for name in list(weights) if name.endswith("attentions.draft")]
    on_regions = [
        x for x in weights.values() if x.shape == (len(steps.caption), images.mask.shape[1])
    ]
    traces = {name: traced(steps.traces, name) for name in steps.traces[0]}
    regions, draft = _mixed(on_regions, traces), _mixed(on_draft, {})
    facts = model.facts if isinstance(model, CaptionModel) else ()

    counts = images.mask.sum(1).tolist()
    words: list[list[Attention]] = [[] for _ in tokens]
    rows = zip(steps.caption.tolist(), steps.aligned(tokens).tolist(), strict=True)
    for row, (image, token) in enumerate(rows):  # In order of position.
        if token > END:
            attention = Attention(
                model.vocabulary.decode([token]),
                None if regions is None else regions[row, : counts[image]].tolist(),
                ALL_MODULES[traces["modules"][row].argmax()] if "modules" in traces else None,
                facts[int(traces["memory"][row].argmax())] if "memory" in traces else None,
                None if draft is None else draft[row].tolist(),
            )
            words[image].append(attention)
    return words


def _mixed(attentions: Sequence[Tensor], traces: Mapping[str, Tensor]) -> Tensor | None:
    """CVLNM's count as its controller weighs their modules, and any others alike."""
    if not attentions:
        return None
    stacked = torch.stack([*attentions], 1)
    if "modules" not in traces:
        return stacked.mean(1)
    shares = torch.stack(without_function(traces["modules"].unbind(1)), 1).softmax(1)
    return (shares[..., None] * stacked).sum(1)


@contextmanager
def _watching(decoder: nn.Module) -> Iterator[dict[str, list[Tensor]]]:
    """The weights of each attention layer, at each of its calls."""
    seen: dict[str, list[Tensor]] = defaultdict(list)
    names = {
        layer: name
        for name, layer in decoder.named_modules()
        if isinstance(layer, AdditiveAttention | AdditiveAttentions | MultiHeadAttention)
    }

    def note(layer: Any, arguments: tuple, keywords: dict[str, Any]) -> None:
        weights = widened(layer.weights(*arguments, **keywords))
        if isinstance(layer, AdditiveAttentions):
            for number, own in enumerate(weights.unbind(1)):
                seen[f"{names[layer]}.{number}"].append(own)
        else:
            seen[names[layer]].append(weights)

    with ExitStack() as hooks:
        for layer in names:
            hooks.enter_context(layer.register_forward_pre_hook(note, with_kwargs=True))
        yield seen
