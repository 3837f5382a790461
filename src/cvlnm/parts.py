"""What a drafter or a module of your own is built from. docs/parts.md is made from these."""

from cvlnm.models.decoder import Drafter, Images, LstmState, State
from cvlnm.models.layers import AdditiveAttention, Lstm, MultiHeadAttention, masked_mean
from cvlnm.models.parallel import ParallelDrafter
from cvlnm.models.products import Embedding, Linear
from cvlnm.models.rows import Rows
from cvlnm.models.tokens import Tokens

__all__ = [
    "AdditiveAttention",
    "Drafter",
    "Embedding",
    "Images",
    "Linear",
    "Lstm",
    "LstmState",
    "MultiHeadAttention",
    "ParallelDrafter",
    "Rows",
    "State",
    "Tokens",
    "masked_mean",
]
