"""Takes the vision tower, with its connector, out of a pretrained captioner of transformers."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import torch


def load_captioner(source: str | Path) -> Any:
    """Load a vision-language model in fp32, by its name on the Hub or its folder."""
    from transformers import AutoModelForImageTextToText  # Slow to import.
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    loaded: Any = AutoModelForImageTextToText.from_pretrained(
        source, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
    )
    network, faults = loaded
    if faults["missing_keys"]:  # It would go on with random weights in their place.
        raise ValueError(f"it lacks the weight {min(faults['missing_keys'])}")
    if not hasattr(network.base_model, "get_image_features"):
        raise ValueError("it does not read a photo as vectors among its words")
    return network


def tower_of(captioner: Any) -> Any:
    """Return the captioner with a language model of no layers and no words in place of its own."""
    from transformers import LlamaConfig

    whole, config = captioner.base_model, deepcopy(captioner.config)
    sizes = {"vocab_size": 1, "num_hidden_layers": 0, "num_attention_heads": 1}
    tokens = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"))
    config.text_config = LlamaConfig.from_dict(
        {"hidden_size": config.text_config.hidden_size, **sizes, **tokens}
    )
    with torch.device("meta"):
        tower = type(whole)(config)
    for name, part in whole.named_children():
        is_replaced = part is whole.get_decoder()
        setattr(
            tower, name, type(getattr(tower, name))(config.text_config) if is_replaced else part
        )
    return tower


def is_placeholder(config: Any) -> bool:
    """Tell whether this is the config of the empty language model beside a tower."""
    return config.model_type == "llama" and not config.num_hidden_layers
