"""CVLNM's REASON module (section 3.4): attention over ConceptNet triplets."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cvlnm.models.products import Linear, widened
from cvlnm.models.shared_weights import SharedMatrix
from cvlnm.settings.model import CvlnmSettings

type Fact = tuple[str, str, str]
"""Subject, predicate and object, each one or more words."""


class Memory(NamedTuple):
    """The paper's M, as the two products that equation 17 takes with it."""

    match: SharedMatrix
    recall: SharedMatrix


class Role(nn.Module):
    """One third of equation 16's FC. Each distinct term is projected once."""

    words: Tensor
    offsets: Tensor
    term_of_fact: Tensor

    def __init__(self, terms: Sequence[str], word_ids: dict[str, int], projection: Linear) -> None:
        super().__init__()
        self.projection = projection
        term_ids = {term: index for index, term in enumerate(dict.fromkeys(terms))}
        phrases = [[word_ids[word] for word in term.split()] for term in term_ids]
        for name, values in (
            ("words", [word for phrase in phrases for word in phrase]),
            ("offsets", [0, *accumulate(map(len, phrases[:-1]))]),
            ("term_of_fact", [term_ids[term] for term in terms]),
        ):
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def forward(self, embedding: nn.EmbeddingBag) -> Tensor:
        terms = widened(self.projection(embedding(self.words, self.offsets)))
        return terms.index_select(0, self.term_of_fact)


class Reason(nn.Module):
    def __init__(self, settings: CvlnmSettings, facts: Sequence[Fact]) -> None:
        super().__init__()
        width = settings.memory_width
        words = sorted({word for fact in facts for term in fact for word in term.split()})
        word_ids = {word: index for index, word in enumerate(words)}
        self.embedding = nn.EmbeddingBag(len(words), settings.embedding_width, mode="mean")
        self.roles = nn.ModuleList(
            Role(terms, word_ids, Linear(settings.embedding_width, width, bias=position == 0))
            for position, terms in enumerate(zip(*facts, strict=True))
        )
        self.query = Linear(settings.module_count * settings.module_width, width, bias=False)
        self.scale = width**-0.5 if settings.scale_memory else 1.0

    def prepare(self) -> Memory:
        """Equation 16."""
        subject, predicate, object_ = (role(self.embedding) for role in self.roles)
        m = (subject + predicate + object_).relu()
        return Memory(self.query.alike(m), self.query.alike(m.T))

    def forward(self, v: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """Equation 17: v', and the attention over the triplets."""
        beta = memory.match(self.query(v) * self.scale).softmax(1)
        return memory.recall(beta), beta
