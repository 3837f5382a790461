"""The pretrained networks behind CLIPScore and BERTScore, from the Hub or from a folder."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer
from transformers.utils import logging as library_log

from cvlnm.data.images import UnreadablePhoto, read_image
from cvlnm.errors import CvlnmError
from cvlnm.runtime.hardware import Hardware

BATCH = 32
KEPT_BYTES = 2_000_000_000
_DATA_ONLY: dict[str, Any] = {"trust_remote_code": False}


class Embeddings[K]:
    """Embeds each distinct thing once. SCST samples without end, so the longest unused go."""

    def __init__(self, embed: Callable[[Sequence[K]], Iterable[Tensor]]) -> None:
        self._embed = embed
        self._kept: dict[K, Tensor] = {}
        self._bytes = 0

    def __call__(self, things: Sequence[K]) -> list[Tensor]:
        # Texts of like length come together, which saves padding.
        new = sorted({*things} - self._kept.keys(), key=lambda x: (len(str(x)), str(x)))
        for batch in batched(new, BATCH):
            for thing, vectors in zip(batch, self._embed(batch), strict=True):
                self._kept[thing] = vectors.clone()  # Or it would keep its whole batch alive.
                self._bytes += vectors.nbytes
        found = [self._kept.setdefault(thing, self._kept.pop(thing)) for thing in things]
        while self._bytes > KEPT_BYTES:
            self._bytes -= self._kept.pop(next(iter(self._kept))).nbytes
        return found


class DualEncoder:
    """Gives photos and texts as unit vectors of one space."""

    def __init__(self, name: str, hardware: Hardware) -> None:
        with _loading(name, "a model of images and text, such as openai/clip-vit-base-patch32"):
            config = AutoConfig.from_pretrained(name, **_DATA_ONLY)
            if not (hasattr(config, "text_config") and hasattr(config, "vision_config")):
                raise ValueError("it is no dual encoder")
            self._network, self._hardware = _network(name, config, hardware), hardware
            self._tokenizer = AutoTokenizer.from_pretrained(name, **_DATA_ONLY)
            self._processor = AutoImageProcessor.from_pretrained(name, **_DATA_ONLY)
            self.family: str = config.model_type
            self.limit = _longest(self._tokenizer, config.text_config)
            self._embed_texts(["a photo"])
        self.photos, self.texts = Embeddings(self._embed_photos), Embeddings(self._embed_texts)

    def lengths(self, texts: list[str]) -> list[int]:
        """Return the number of tokens in each text before it is cut."""
        return list(map(len, self._tokenizer([text.lower() for text in texts]).input_ids))

    def _embed_photos(self, files: Sequence[Path]) -> Tensor:
        try:  # One at a time, so that a batch of large photos is never held whole.
            rows = [self._processor(read_image(file), return_tensors="pt") for file in files]
        except UnreadablePhoto as fault:
            raise CvlnmError(f"{fault}. Replace it, or check the folder of photos.") from fault
        inputs = {key: torch.cat([row[key] for row in rows]) for key in rows[0]}
        return self._features(self._network.get_image_features, inputs)

    def _embed_texts(self, texts: Sequence[str]) -> Tensor:
        inputs = self._tokenizer(
            [text.lower() for text in texts],  # SigLIP 2 knows no capitals, yet would keep them.
            # SigLIP reads its last position, so it needs the padding that it was trained with.
            padding="max_length" if self.family.startswith("siglip") else "longest",
            truncation=True,
            max_length=self.limit,
            return_tensors="pt",
        )
        return self._features(self._network.get_text_features, inputs)

    def _features(self, tower: Callable[..., Any], inputs: Any) -> Tensor:
        return _unit(_run(tower, inputs, self._hardware).pooler_output)


class WordEncoder:
    """Gives each token of a text as a unit vector, from the output of one layer."""

    def __init__(self, name: str, layer: int, hardware: Hardware) -> None:
        with _loading(name, "a text encoder, such as FacebookAI/roberta-large"):
            config = AutoConfig.from_pretrained(name, **_DATA_ONLY)
            if layer > config.num_hidden_layers:
                raise ValueError(f"it has only {config.num_hidden_layers} layers")
            config.num_hidden_layers = layer
            self._network, self._hardware = _network(name, config, hardware), hardware
            # The authors give RoBERTa's first word a space too, as every other word has.
            spaced = {"add_prefix_space": True} if config.model_type == "roberta" else {}
            self._tokenizer = AutoTokenizer.from_pretrained(name, **spaced, **_DATA_ONLY)
            self.limit = _longest(self._tokenizer, config)
            self._embed(["a photo"])
        self.texts = Embeddings(self._embed)

    def lengths(self, texts: list[str]) -> list[int]:
        """Return the number of tokens in each text before it is cut."""
        return list(map(len, self._tokenizer([text.strip() for text in texts]).input_ids))

    def _embed(self, texts: Sequence[str]) -> list[Tensor]:
        """[tokens, width] of each, of which the first and the last mark the text's ends."""
        inputs = self._tokenizer(
            [text.strip() for text in texts],
            padding=True,
            truncation=True,
            max_length=self.limit,
            return_tensors="pt",
        )
        states = _unit(_run(self._network, inputs, self._hardware).last_hidden_state)
        return [own[mask] for own, mask in zip(states, inputs.attention_mask.bool(), strict=True)]


@contextmanager
def _loading(name: str, wanted: str) -> Iterator[None]:
    library_log.disable_progress_bar()
    library_log.set_verbosity_error()  # It would list the weights of every head that is not used.
    try:
        yield
    except Exception as error:  # The Hub, the library and each model fail in their own ways.
        raise CvlnmError(
            f"{name} cannot be used: {str(error).strip().partition('\n')[0].removesuffix('.')}. "
            f"Give the Hugging Face name of {wanted}, or offline a folder of one."
        ) from error


def _network(name: str, config: Any, hardware: Hardware) -> Any:
    network, report = AutoModel.from_pretrained(
        name, config=config, dtype=torch.float32, output_loading_info=True, **_DATA_ONLY
    )
    # It would go on with random weights. RoBERTa has none for the pooler, which is not read.
    if lacking := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise ValueError(f"it lacks the weights {min(lacking)}")
    return network.eval().to(hardware.device)


def _longest(tokenizer: Any, config: Any) -> int:
    return min(tokenizer.model_max_length, config.max_position_embeddings)


@torch.inference_mode()
def _run(network: Callable[..., Any], inputs: Any, hardware: Hardware) -> Any:
    device = hardware.device
    with torch.autocast(device.type, torch.bfloat16, enabled=hardware.dtype == torch.bfloat16):
        return network(**{key: value.to(device) for key, value in inputs.items()})


def _unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors.float(), dim=-1).cpu()
