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
    chat, decoder = chat_of(processor, prompt), captioner.base_model.get_decoder()
    changes = {"chat": chat._asdict(), "eos_token_id": chat.end, "tie_word_embeddings": False}
    decoder.config.update(changes)  # In place, since each of its layers holds it.
    kind, _ = class_and_config(description_of(decoder.config))
    with torch.device("meta"):
        network = kind(decoder.config)
    setattr(network, network.base_model_prefix, decoder)
    network.set_output_embeddings(head := captioner.get_output_embeddings())
    head.weight = torch.nn.Parameter(head.weight.clone())  # This unties it from the embedding.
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
