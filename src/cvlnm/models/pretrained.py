"""Runs a causal language model of transformers on `Tokens`, with our attention and products.

transformers is slow to import, so each function imports what it needs.
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cvlnm.models.layers import Dropout
from cvlnm.models.products import Linear
from cvlnm.models.tokens import Tokens
from cvlnm.vision.backbone_configs import without_sources

ATTENTION = "cvlnm"
"""Under this name transformers knows `_attend`."""
LAYER_TYPES = {"full_attention", "sliding_attention"}


def class_and_config(content: dict[str, Any]) -> tuple[Any, Any]:
    """Return the class and config of a `config.json`, or raise a ValueError if it is unfit."""
    from transformers import CONFIG_MAPPING, MODEL_FOR_CAUSAL_LM_MAPPING

    if not (kind := content.get("model_type")):
        raise ValueError("it has no config.json that gives a model_type")
    if kind not in CONFIG_MAPPING:
        raise ValueError(f"transformers has no model of the type {kind}")
    config = CONFIG_MAPPING[kind].from_dict(without_sources(content))
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
        raise ValueError(f"{kind} is no causal language model")
    network: Any = MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    if not LAYER_TYPES.issuperset(getattr(config, "layer_types", None) or ()):
        raise ValueError(f"{kind} has layers that are recurrent, or attend in an unusual way")
    if not network.is_backend_compatible():
        raise ValueError(f"{kind} does not use the attention interface of transformers")
    if getattr(config, "eos_token_id", None) is None:
        raise ValueError("its config has no eos_token_id")
    return network, config


def description_of(config: Any) -> dict[str, Any]:
    """What `class_and_config` takes, without the folder that it came from."""
    return json.loads(config.to_json_string(use_diff=False)) | {"_name_or_path": ""}


def load_pretrained(source: str | Path) -> Any:
    """Load a language model in fp32, by its name on the Hub or its folder."""
    from transformers import PreTrainedConfig
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    kind, config = class_and_config(PreTrainedConfig.get_config_dict(source)[0])
    network, faults = kind.from_pretrained(
        source, config=config, dtype=torch.float32, output_loading_info=True
    )
    if faults["missing_keys"]:  # It would go on with random weights in their place.
        raise ValueError(f"it lacks the weight {min(faults['missing_keys'])}")
    return network


def without_weights(content: dict[str, Any]) -> Any:
    """The network of a `config.json`, for stored weights to be loaded into."""
    from transformers.initialization import no_init_weights

    kind, config = class_and_config(content)
    with no_init_weights():
        return kind(config).float()


def bos_and_eos(config: Any) -> tuple[int, int]:
    """A model that has no token to begin a text takes the end of the text before."""
    eos = config.eos_token_id[0] if isinstance(config.eos_token_id, list) else config.eos_token_id
    bos = getattr(config, "bos_token_id", None)
    return eos if bos is None else bos, eos


def longest_text(config: Any) -> float:
    """Return the most tokens that it reads. Within its window, sliding attention is plain."""
    limits = (getattr(config, key, None) for key in ("max_position_embeddings", "sliding_window"))
    return min(filter(None, limits), default=torch.inf)


class Layers(nn.Module):
    """All that a language model has between its embedding and its output layer."""

    def __init__(self, pretrained: Any, dropout: bool) -> None:
        """It takes `pretrained` apart."""
        from transformers import AttentionInterface
        from transformers.activations import NewGELUActivation
        from transformers.modeling_layers import GradientCheckpointingLayer

        super().__init__()
        AttentionInterface.register(ATTENTION, _attend)
        pretrained.config._attn_implementation = ATTENTION
        self.network = network = pretrained.base_model
        network.set_input_embeddings(nn.Identity())
        for name, layer in list(network.named_modules()):
            if isinstance(layer, nn.Dropout):
                network.set_submodule(name, Dropout(layer.p * dropout))
            elif isinstance(layer, NewGELUActivation):  # The same function, in one operation.
                network.set_submodule(name, nn.GELU("tanh"))
            elif ours := _as_linear(layer):
                network.set_submodule(name, ours)
        self.blocks = [x for x in network.modules() if isinstance(x, GradientCheckpointingLayer)]
        self.train()

    def add_lora(self, rank: int, alpha: int) -> None:
        """Add adapters to every linear layer. Only they then train."""
        from peft import LoraConfig, inject_adapter_in_model

        names = [name for name, x in self.network.named_modules() if isinstance(x, Linear)]
        config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=names)
        inject_adapter_in_model(config, self.network)
        self.train(self.training)

    def train(self, mode: bool = True) -> "Layers":
        """Only its dropout layers learn of it, since SCST could not repeat any other draws."""
        self.training = mode
        for layer in self.network.modules():
            layer.training = mode and isinstance(layer, nn.Dropout)
        return self

    def forward(self, embedded: Tensor, position: Tensor, tokens: Tokens) -> Tensor:
        """transformers takes all tokens for one text, and leaves it to `_attend` to part them."""
        return self.network(
            inputs_embeds=embedded[None],
            position_ids=position[None],
            use_cache=False,
            cvlnm_tokens=tokens,
        ).last_hidden_state[0]


def _attend(
    layer: nn.Module,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attention_mask: None,
    *,
    cvlnm_tokens: Tokens,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Attend with [1, heads, tokens, head width], giving [1, tokens, heads, head width]."""
    q, k, v = (x[0].transpose(0, 1) for x in (queries, keys, values))
    return cvlnm_tokens.attend(layer, q, k, v, scaling).view(1, *q.shape[:2], -1), None


def _as_linear(layer: Any) -> Linear | None:
    from transformers.pytorch_utils import Conv1D

    if type(layer) not in (nn.Linear, Conv1D):
        return None
    weight = layer.weight.data
    return linear_of(weight.T.contiguous() if type(layer) is Conv1D else weight, layer.bias)


def linear_of(weight: Tensor, bias: Tensor | None) -> Linear:
    layer = Linear(weight.shape[1], len(weight), bias=bias is not None, device="meta")
    layer.weight = nn.Parameter(weight)
    if bias is not None:
        layer.bias = nn.Parameter(bias.data)
    return layer
