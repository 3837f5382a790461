"""Language models of random weights, small enough to check exactly."""

from functools import cache

import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from cvlnm.data.subwords import learn_tokenizer
from cvlnm.data.vocabulary import Subwords
from cvlnm.models.caption_model import CaptionModel
from cvlnm.settings.model import ModelSettings
from tests.helpers.toys import PHOTOS, WIDTH

EOS, PIECES = 299, 300
SIZES = {
    "vocab_size": PIECES,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
    "initializer_range": 0.3,
    "bos_token_id": 298,
    "eos_token_id": EOS,
    "pad_token_id": None,
}
LLAMA = {"intermediate_size": 24, "num_key_value_heads": 2, "head_dim": 8}


@cache
def tokenizer():
    return learn_tokenizer([text for photo in PHOTOS for text in photo.references], 290, 1)


def network(kind, **changes):
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **SIZES | ({} if kind == "gpt2" else LLAMA) | changes)
    return AutoModelForCausalLM.from_config(config).eval()


def save_language_model(folder, kind="llama", **changes):
    network(kind, **changes).save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer()).save_pretrained(folder)
    return folder


def language_model(kind, join="prefix", tuning="lora", deliberate=False, vocabulary=None):
    """`kind` is a type of model, or a network."""
    sizes = {"width": 6, "heads": 2, "feed_forward_width": 7, "prefix_length": 3, "lora_rank": 2}
    settings = ModelSettings(
        drafter="language-model",
        deliberate=deliberate,
        deliberator={"width": 10, "heads": 2},
        language_model=sizes | {"join": join, "tuning": tuning},
    )
    vocabulary = vocabulary or Subwords(tokenizer(), "toy").seen_in(PHOTOS)
    pretrained = network(kind) if isinstance(kind, str) else kind
    return CaptionModel(settings, vocabulary, [], WIDTH, 5, {"kind": "toy"}, None, pretrained)


@torch.no_grad()
def trained_a_little(model):
    """The adapters and the cross-attention start at zero, where no fault in them would show."""
    for weight in model.parameters():
        if weight.requires_grad and not weight.any():
            weight.normal_(std=0.3)
    return model
