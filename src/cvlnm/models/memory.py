"""CVLNM's REASON module (section 3.4): attention over ConceptNet triplets."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.products import Linear, at_least_fp32
from cvlnm.models.shared_weights import SharedMatrix
from cvlnm.settings.model import CvlnmSettings

type Fact = tuple[str, str, str]
"""A fact is a subject, a predicate and an object, each of one or more words."""


class Memory(NamedTuple):
    """The paper's M, as the two products that equation 17 takes with it."""

    match: SharedMatrix
    recall: SharedMatrix


class Role(nn.Module):
    """Projects each distinct term of one role in the triplets: a third of equation 16's FC."""

    words: Tensor
    offsets: Tensor

    def __init__(self, terms: Iterable[str], word_ids: dict[str, int], projection: Linear) -> None:
        super().__init__()
        self.projection = projection
        phrases = [[word_ids[word] for word in term.split()] for term in terms]
        for name, values in (
            ("words", [word for phrase in phrases for word in phrase]),
            ("offsets", [0, *accumulate(map(len, phrases[:-1]))]),
        ):
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def forward(self, embedding: nn.EmbeddingBag) -> Tensor:
        return self.projection(embedding(self.words, self.offsets))


class Reason(nn.Module):
    terms_of_facts: Tensor
    """Each fact's three indices among the terms of all roles: [facts, 3]."""

    def __init__(self, settings: CvlnmSettings, facts: Sequence[Fact]) -> None:
        super().__init__()
        width = settings.memory_width
        words = sorted({word for fact in facts for term in fact for word in term.split()})
        word_ids = {word: index for index, word in enumerate(words)}
        self.embedding = nn.EmbeddingBag(len(words), settings.embedding_width, mode="mean")
        distinct = [dict.fromkeys(terms) for terms in zip(*facts, strict=True)]
        self.roles = nn.ModuleList(
            Role(terms, word_ids, Linear(settings.embedding_width, width, bias=role == 0))
            for role, terms in enumerate(distinct)
        )
        all_terms = ((role, term) for role, terms in enumerate(distinct) for term in terms)
        place = {term: index for index, term in enumerate(all_terms)}
        places = torch.tensor([[place[term] for term in enumerate(fact)] for fact in facts])
        self.register_buffer("terms_of_facts", places, persistent=False)
        self.query = Linear(settings.module_count * settings.module_width, width, bias=False)
        self.scale = width**-0.5 if settings.scale_memory else 1.0

    def prepare(self) -> Memory:
        """Embed the triplets as the memory M (equation 16)."""
        terms = at_least_fp32(torch.cat([role(self.embedding) for role in self.roles]))
        m = F.embedding_bag(self.terms_of_facts, terms, mode="sum").relu_()
        return Memory(self.query.alike(m), self.query.alike(m.T))

    def forward(self, v: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """Return v' and the attention over the triplets (equation 17)."""
        beta = memory.match(self.query(v) * self.scale).softmax(1)
        return memory.recall(beta), beta
