"""Builds a network from a stored `config.json`, which must not lead to any other file or host."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

from cvlnm.vision.towers import is_placeholder

TIMM_SOURCES = {
    "pretrained",
    "pretrained_cfg",
    "pretrained_cfg_overlay",
    "checkpoint_path",
    "cache_dir",
}
"""The arguments of `timm.create_model` that say where weights come from."""
KERNEL_KEYS = ("_implementation", "quantization_config", "fusion_config")
"""The endings of transformers' keys that choose code, which it may download."""


def check_timm(architecture: str, arguments: dict[str, Any]) -> None:
    import timm  # Slow to import.

    if not (re.fullmatch(r"[\w.]+", architecture) and timm.is_model(architecture)):
        raise ValueError(f"timm {timm.__version__} has no architecture {architecture!r}")
    if sources := sorted(TIMM_SOURCES & arguments.keys()):
        raise ValueError(f"model_args must not hold {', '.join(sources)}")


def transformers_class(content: dict[str, Any]) -> tuple[Any, Any]:
    """The network's class, and the config to give it."""
    from transformers import CONFIG_MAPPING, MODEL_MAPPING  # Slow to import.

    config = CONFIG_MAPPING[content["model_type"]].from_dict(without_sources(content))
    for part in _with_parts(config):
        if part.model_type == "timm_backbone":
            check_timm(part.backbone, {})
        elif part.model_type == "timm_wrapper":
            check_timm(part.architecture, part.model_args or {})
        elif type(part) in MODEL_MAPPING and not is_placeholder(part):
            # Some models of text fetch kernels as they are built.
            check_reads_images(MODEL_MAPPING[type(part)])
    return MODEL_MAPPING[type(config)], config


def check_reads_images(network: Any) -> None:
    if "pixel_values" not in inspect.signature(network.forward).parameters:
        raise ValueError("it reads no images")


def without_sources(content: Any, place: str = "") -> Any:
    """transformers looks a backbone's name up on the hub, unless it is a `timm_backbone`'s."""
    if isinstance(content, list):
        return [without_sources(item) for item in content]
    if not isinstance(content, dict):
        return content
    of_timm = place == "backbone_config" and content.get("model_type") == "timm_backbone"
    return {
        key: without_sources(value, key)
        for key, value in content.items()
        if not key.endswith(KERNEL_KEYS) and (of_timm or not key.endswith("backbone"))
    }


def _with_parts(config: Any) -> Iterator[Any]:
    yield config
    for part in vars(config).values():
        if hasattr(part, "model_type"):
            yield from _with_parts(part)
