"""What a model attended to as it wrote each word. It is recomputed, so decoding pays nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cvlnm.data.vocabulary import Spelling
from cvlnm.decoding.ensemble import AnyModel
from cvlnm.decoding.passes import Captions, evaluating
from cvlnm.decoding.teacher_forcing import join_traces, teacher_force
from cvlnm.language.modules import ALL_MODULES
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.controller import without_function
from cvlnm.models.decoder import Decoder, Images
from cvlnm.models.layers import AdditiveAttention, AdditiveAttentions, MultiHeadAttention
from cvlnm.models.memory import Fact
from cvlnm.models.products import at_least_fp32

_NAMED = {"modules", "memory"}
"""In these traces, the largest weight names a module or a triplet."""


class Attention(NamedTuple):
    """What the model attended to as it wrote one word. A field is None if the decoder lacks it."""

    word: str
    regions: list[float] | None
    module: str | None
    triplet: Fact | None
    draft: list[float] | None
    """The weights on the start token, on each word of the draft, and on its end and punctuation."""
    before: str = ""
    """The punctuation with which the caption opens, if this is its first word."""
    after: str = " "
    """All that the caption has between this word and the next."""


class Explanation(NamedTuple):
    draft: list[Attention]
    final: list[Attention]


def explain(model: AnyModel, images: Images, captions: Captions) -> list[Explanation]:
    with evaluating(model):
        drafting = model.prepare_drafting(images)
        follow = partial(_attention_per_word, model, images, captions.draft)
        drafts = finals = follow(model.drafter, drafting, captions.draft)
        if model.deliberator:
            deliberation = model.prepare_deliberation(images, drafting, captions.draft)
            finals = follow(model.deliberator, deliberation, captions.final)
    return list(map(Explanation, drafts, finals))


def _attention_per_word(
    model: AnyModel, images: Images, drafts: Tensor, decoder: Decoder, context: Any, tokens: Tensor
) -> list[list[Attention]]:
    with _recording_attention(decoder) as seen:
        steps = teacher_force(decoder, context, images.rows(), tokens)
    weights = {name: torch.cat(parts) for name, parts in seen.items()}
    on_draft = [weights.pop(name) for name in list(weights) if name.endswith("attentions.draft")]
    on_regions = [
        x for x in weights.values() if x.shape == (len(steps.caption), images.mask.shape[1])
    ]
    traces = {name: join_traces(steps.traces, name) for name in steps.traces[0]}
    regions, draft = _mean_attention(on_regions, traces), _mean_attention(on_draft, {})
    facts = model.facts if isinstance(model, CaptionModel) else ()

    def of_caption(image: int, ids: list[int]) -> Iterator[Attention]:
        """Yield each word's attention. A word of several pieces has the mean of their weights."""
        (rows,) = (steps.caption == image).nonzero(as_tuple=True)  # In order of position.
        count, spelling = int(images.mask[image].sum()), model.vocabulary.spelling(ids)
        drafted = model.vocabulary.spelling(drafts[image].tolist())
        before, *gaps = _gaps(model.vocabulary.decode(ids), spelling)
        for (word, places), after in zip(spelling, gaps, strict=True):
            own = rows[places]
            top = {name: int(traces[name][own].mean(0).argmax()) for name in _NAMED & {*traces}}
            yield Attention(
                word,
                None if regions is None else regions[own, :count].mean(0).tolist(),
                ALL_MODULES[top["modules"]] if "modules" in top else None,
                facts[top["memory"]] if "memory" in top else None,
                None if draft is None else _by_word(draft[own].mean(0).tolist(), drafted),
                before,
                after,
            )
            before = ""

    return [list(of_caption(*pair)) for pair in enumerate(tokens.tolist())]


def _gaps(caption: str, spelling: Spelling) -> list[str]:
    """Return the text before, between and after the caption's words."""
    gaps = []
    for word, _ in spelling:
        gap, _, caption = caption.partition(word)
        gaps.append(gap)
    return [*gaps, caption]


def _by_word(weights: Sequence[float], drafted: Spelling) -> list[float]:
    """Turn weights on the draft's tokens into weights on its start, each word, and the rest."""
    start, *tokens = weights
    shares = Counter(place for _, places in drafted for place in places)
    words = [sum(tokens[place] / shares[place] for place in places) for _, places in drafted]
    return [start, *words, sum(x for place, x in enumerate(tokens) if place not in shares)]


def _mean_attention(attentions: Sequence[Tensor], traces: Mapping[str, Tensor]) -> Tensor | None:
    """Average the attentions: by the controller's module weights in CVLNM, or else equally."""
    if not attentions:
        return None
    stacked = torch.stack([*attentions], 1)
    if "modules" not in traces:
        return stacked.mean(1)
    shares = torch.stack(without_function(traces["modules"].unbind(1)), 1).softmax(1)
    return (shares[..., None] * stacked).sum(1)


@contextmanager
def _recording_attention(decoder: nn.Module) -> Iterator[dict[str, list[Tensor]]]:
    """Record the weights of each attention layer at each of its calls."""
    seen: dict[str, list[Tensor]] = defaultdict(list)
    names = {
        layer: name
        for name, layer in decoder.named_modules()
        if isinstance(layer, AdditiveAttention | AdditiveAttentions | MultiHeadAttention)
    }

    def note(layer: Any, arguments: tuple, keywords: dict[str, Any]) -> None:
        weights = at_least_fp32(layer.weights(*arguments, **keywords))
        if isinstance(layer, AdditiveAttentions):
            for number, own in enumerate(weights.unbind(1)):
                seen[f"{names[layer]}.{number}"].append(own)
        else:
            seen[names[layer]].append(weights)

    with ExitStack() as hooks:
        for layer in names:
            hooks.enter_context(layer.register_forward_pre_hook(note, with_kwargs=True))
        yield seen
