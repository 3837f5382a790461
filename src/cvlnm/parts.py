"""What a drafter or a module of your own is built from. docs/own-ideas.md has examples."""

from cvlnm.models.decoder import Drafter, Images, LstmState, State
from cvlnm.models.layers import AdditiveAttention, Lstm, MultiHeadAttention, masked_mean
from cvlnm.models.products import Embedding, Linear

__all__ = [
    "AdditiveAttention",
    "Drafter",
    "Embedding",
    "Images",
    "Linear",
    "Lstm",
    "LstmState",
    "MultiHeadAttention",
    "State",
    "masked_mean",
]
