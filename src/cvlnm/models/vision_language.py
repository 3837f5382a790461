"""Takes the language model, with its chat template, out of a pretrained captioner."""

from typing import Any

import numpy as np
import torch
from PIL import Image

from cvlnm.data.chat import ANSWER, Chat, chat_of, conversation
from cvlnm.models.language_model import Probe
from cvlnm.models.pretrained import class_and_config, description_of


@torch.no_grad()
def language_half(captioner: Any, processor: Any, prompt: str) -> tuple[Any, Probe]:
    """Return a causal language model whose config has the `chat`, and what it must predict."""
    chat = chat_of(processor, prompt)
    changes = {"chat": chat._asdict(), "eos_token_id": chat.end, "tie_word_embeddings": False}
    kind, config = class_and_config(description_of(captioner.config.text_config) | changes)
    with torch.device("meta"):
        network = kind(config)
    setattr(network, network.base_model_prefix, captioner.base_model.get_decoder())
    network.base_model.config = config
    head = torch.nn.Parameter(captioner.get_output_embeddings().weight.clone())  # Untied.
    network.set_output_embeddings(captioner.get_output_embeddings())
    network.get_output_embeddings().weight = head
    return network, _probe(captioner, processor, prompt, chat)


def _probe(captioner: Any, processor: Any, prompt: str, chat: Chat) -> Probe:
    photo = Image.fromarray(np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8))
    answer = processor.tokenizer.encode(chat.space + ANSWER, add_special_tokens=False)
    read: dict[str, Any] = {}
    with captioner.base_model.get_decoder().register_forward_pre_hook(
        lambda _, __, given: read.update(given), with_kwargs=True
    ):
        logits = captioner(**conversation(processor, photo, prompt, ANSWER), use_cache=False).logits
    regions = read["inputs_embeds"].narrow(1, len(chat.before), chat.regions)
    return Probe(
        regions, torch.tensor([answer]), logits.narrow(1, chat.length - 1, len(answer) + 1)
    )
