"""A pretrained causal language model as the drafter."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from cvlnm.data.chat import Chat
from cvlnm.data.vocabulary import END, START
from cvlnm.errors import CvlnmError
from cvlnm.models.decoder import Images
from cvlnm.models.encoder import Encoder
from cvlnm.models.joins import CrossAttention, Prefix, Question
from cvlnm.models.layers import Attended
from cvlnm.models.parallel import ParallelDrafter
from cvlnm.models.pretrained import Layers, bos_and_eos, description_of, linear_of, longest_text
from cvlnm.models.products import Embedding
from cvlnm.models.rows import Rows
from cvlnm.models.tokens import KeyValueCache, Tokens
from cvlnm.settings.transformers import LanguageModelSettings

UNUSED = -15.0
"""The logit of an id that is never written, beside that of the end token."""


class Context(NamedTuple):
    refined: Tensor
    regions: list[Attended]
    """The regions as each block's cross-attention reads them. The list is empty with a prefix."""
    opening: KeyValueCache
    """The keys and values of the text before the caption, without its last vector."""
    last: Tensor
    """The last vector before the caption, which stands in for the start token: [images, width]."""


class LanguageModel(ParallelDrafter):
    """A pretrained model that reads its beginning-of-text token, any prefix, and then the caption.

    A captioner reads its chat's question, with the regions in it, in place of the first two.
    It is not `fusable`, since the norms of transformers take no bf16 beside fp32 weights.
    """

    def __init__(
        self,
        settings: LanguageModelSettings,
        pretrained: Any,
        pieces: Sequence[int],
        feature_width: int,
        max_words: int,
    ) -> None:
        """Take `pretrained` apart for its layers. `pieces` are its ids for our ids after END."""
        super().__init__()
        config = pretrained.config
        self.description, (_, self.end) = description_of(config), bos_and_eos(config)
        self.question = None
        if settings.join == "chat":
            self.question = Question(Chat(**config.chat), pretrained.get_input_embeddings())
        opening = settings.prefix_length * (settings.join == "prefix") + 1
        if (self.question.length if self.question else opening) + max_words > longest_text(config):
            raise CvlnmError(
                f"{settings.name} reads {longest_text(config)} tokens at once, which is too few "
                "for the prefix and a caption. Lower corpus.max_words or prefix_length."
            )
        self.embedding, self.output = _vocabulary_layers(pretrained, pieces)
        self.dropout = nn.Identity()
        self.layers = Layers(pretrained, dropout=settings.tuning != "frozen")
        self.requires_grad_(settings.tuning == "whole")
        if settings.tuning == "lora":
            self.layers.add_lora(settings.lora_rank, settings.lora_alpha)

        self.refined_width = feature_width if self.question else settings.width
        self.encoder = None if self.question else Encoder(settings, feature_width)
        self.prefix = Prefix(settings, self.embedding.weight) if settings.join == "prefix" else None
        self.cross_attentions: Any = nn.ModuleList(
            CrossAttention(settings, config.hidden_size, len(self.layers.blocks))
            for _ in (self.layers.blocks if settings.join == "cross-attention" else ())
        )

    def prepare(self, images: Images) -> Context:
        if self.encoder:
            (refined,) = self.encoder(images)
        else:
            refined = nn.functional.layer_norm(images.objects, [self.refined_width])
        regions = [each.attention.prepare(refined, images.mask) for each in self.cross_attentions]
        text, cache = self.embedding.weight[START].expand(len(refined), 1, -1), KeyValueCache()
        if self.question:
            text = self.question(images.objects)
        elif self.prefix:
            text = torch.cat([text, self.prefix(refined, images)], 1)
        if text.shape[1] > 1:
            seats = images.rows(text.shape[1] - 1)
            image, position = seats.image, seats.places % seats.seats
            tokens = Tokens.of_captions(images.rows(), image, position, seats.seats, cache)
            self.layers(seats.ungroup(text[:, :-1]), position, tokens)
        return Context(refined, regions, cache, text[:, -1])

    def refined(self, context: Context) -> Tensor:
        return context.refined

    def opening(self, context: Context) -> KeyValueCache:
        return context.opening.branch()

    def embed(self, words: Tensor) -> Tensor:
        return self.embedding(words)

    def transform(self, context: Context, embedded: Tensor, tokens: Tokens) -> Tensor:
        x = tokens.rows.spread(context.last).where(tokens.position[:, None] == 0, embedded)
        joins = zip(self.layers.blocks, self.cross_attentions, context.regions, strict=False)
        with ExitStack() as hooks:
            for block, attention, regions in joins:
                look = partial(_attend_to_regions, attention, regions, tokens.rows)
                hooks.enter_context(block.register_forward_pre_hook(look))
            return self.layers(x, tokens.position + context.opening.slots, tokens)


def _attend_to_regions(
    attention: CrossAttention, regions: Attended, rows: Rows, _: nn.Module, arguments: tuple
) -> tuple:
    x, *others = arguments
    return attention(x[0], regions, rows)[None], *others


@torch.no_grad()
def _vocabulary_layers(pretrained: Any, pieces: Sequence[int]) -> tuple[Embedding, nn.Linear]:
    """Return the pretrained embedding and output layer, cut down to the rows of our ids."""
    bos, eos = bos_and_eos(pretrained.config)
    ids = torch.tensor([eos] * (END + 1) + [*pieces])
    ids[START] = bos
    embedding = Embedding.from_pretrained(pretrained.get_input_embeddings()(ids))
    ids[START] = eos
    head = pretrained.get_output_embeddings()
    bias = head.weight.new_zeros(len(ids)) if head.bias is None else head.bias[ids]
    bias += UNUSED * ((ids == eos) & (torch.arange(len(ids)) != END))
    # GPT-2's logits are all near -100, where bf16 has steps of a half. A shift changes no softmax.
    return embedding, linear_of(head.weight[ids] - head.weight.mean(0), bias)


class Probe(NamedTuple):
    """What transformers predicts along a few texts, which the drafter must predict too."""

    regions: Tensor
    texts: Tensor
    """The tokenizer's ids: [texts, length]."""
    logits: Tensor
    """The logits before each id, and after the last: [texts, length + 1, all pieces]."""

    @classmethod
    @torch.no_grad()
    def of(cls, pretrained: Any) -> Self:
        """Probe a language model that reads no photo."""
        bos, eos = bos_and_eos(pretrained.config)
        pieces = torch.tensor([piece for piece in range(10, 20) if piece != eos])
        texts = pieces[torch.arange(2 * len(pieces)).view(2, -1) * 7 % 11 % len(pieces)]
        output = pretrained.eval()(nn.functional.pad(texts, (1, 0), value=bos), use_cache=False)
        return cls(torch.ones(2, 1, 1), texts, output.logits)

    def check_network(self, pretrained: Any) -> None:
        """Raise a ValueError unless a drafter made of `pretrained`, which is spent, agrees."""
        join: Any = "chat" if hasattr(pretrained.config, "chat") else "cross-attention"
        settings = LanguageModelSettings(join=join, tuning="frozen", width=4)
        pieces, sizes = self.texts.unique().tolist(), (self.regions.shape[2], self.texts.shape[1])
        self.check(LanguageModel(settings, pretrained, pieces, *sizes), pieces)

    @torch.no_grad()
    def check(self, drafter: LanguageModel, pieces: Sequence[int]) -> None:
        """Raise a ValueError unless the untrained drafter, which writes `pieces`, agrees."""
        ours = torch.tensor(
            [[END + 1 + pieces.index(x) for x in row] for row in self.texts.tolist()]
        )
        expected = self.logits[..., [drafter.end, *self.texts.flatten()]].log_softmax(2)
        images = Images(
            self.regions, self.regions, torch.ones(self.regions.shape[:2], dtype=torch.bool)
        )
        context = drafter.eval().prepare(images)
        state = drafter.start(context, images.rows())
        words = nn.functional.pad(ours, (1, 0), value=START)
        for word, theirs in zip(words.T, expected.unbind(1), strict=True):
            state, hidden, _ = drafter.step(context, state, drafter.embed(word))
            logits = drafter.readout(hidden)[:, [END, *ours.flatten()]]
            if not logits.log_softmax(1).allclose(theirs, 1e-3, 1e-3):
                raise ValueError("it has a layer that cvlnm would not compute as transformers does")
