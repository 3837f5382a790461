"""Vision backbones of timm and of transformers, behind one interface.

One that pools its patches by attention, such as SigLIP, gives that vector as its class token.
Both libraries are slow to import, so each function imports what it needs.
"""

import inspect
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cvlnm.data.chat import load_processor
from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import follow_umask
from cvlnm.files.folders import COPY_AGAIN, weight_files
from cvlnm.files.records import read_any
from cvlnm.files.text import read_json, write_json
from cvlnm.files.weights import load_tensors, load_weights, save_weights
from cvlnm.settings.stored import Preparation
from cvlnm.settings.vision import GridSettings
from cvlnm.vision import preparation
from cvlnm.vision.backbone_configs import check_reads_images, check_timm, transformers_class
from cvlnm.vision.dinov2 import Dinov2, is_usual_dinov2
from cvlnm.vision.towers import load_captioner, tower_of

CONFIG = "config.json"


class TimmBackbone(nn.Module):
    library = "timm"

    def __init__(self, network: Any, arguments: dict[str, Any]) -> None:
        super().__init__()
        self.network, self._arguments = network, arguments
        has_only_patches = getattr(network, "num_prefix_tokens", None) == 0
        self.pools_by_attention = has_only_patches and "attn_pool.latent" in network.state_dict()

    @classmethod
    def fetch(
        cls, name: str, arguments: dict[str, Any], settings: GridSettings
    ) -> tuple["TimmBackbone", Preparation]:
        import timm

        own: Any = timm.create_model(name).pretrained_cfg
        size = settings.image_size or own["input_size"][-1]
        arguments = arguments | {"num_classes": 0}
        if own.get("fixed_input_size"):
            arguments = arguments | {"img_size": size}
        network = timm.create_model(name, settings.pretrained, **arguments)
        return cls(network, arguments), preparation.of_timm(own, size)

    @classmethod
    def load(cls, folder: Path) -> "TimmBackbone":
        import timm

        config = read_any(folder / CONFIG)
        check_timm(config["architecture"], config["model_args"])
        network = timm.create_model(config["architecture"], **config["model_args"])
        load_weights(network, folder, CONFIG)
        return cls(network, config["model_args"])

    def save(self, folder: Path) -> None:
        architecture = self.network.pretrained_cfg["architecture"]
        config = {"architecture": architecture, "model_args": self._arguments}
        write_json(folder / CONFIG, config)
        save_weights(self.network, folder)

    def forward(self, pixels: Tensor) -> Tensor:
        """Tokens [images, tokens, width], or maps [images, width, height, breadth]."""
        features = self.network.forward_features(pixels)
        if self.pools_by_attention:
            return torch.cat([self.network.attn_pool(features)[:, None], features], 1)
        channels_last = features.dim() == 4 and features.shape[1] != self.network.num_features
        return features.permute(0, 3, 1, 2) if channels_last else features


class TransformersBackbone(nn.Module):
    library = "transformers"

    def __init__(self, network: Any) -> None:
        super().__init__()
        check_reads_images(network)
        accepted = inspect.signature(network.forward).parameters
        self.network = network
        self._options = dict.fromkeys({"interpolate_pos_encoding"} & accepted.keys(), True)
        self._has_connector = hasattr(network, "get_image_features")
        self._takes_tiles = "pixel_attention_mask" in accepted
        has_pooling = any(name.endswith("head.probe") for name in network.state_dict())
        self.pools_by_attention = has_pooling and not self._has_connector
        for part in network.modules():
            if isinstance(part, nn.MultiheadAttention) and part.batch_first:
                part.register_forward_pre_hook(tokens_outermost)

    @classmethod
    def fetch(cls, name: str, settings: GridSettings) -> tuple["TransformersBackbone", Preparation]:
        from transformers import AutoConfig, AutoImageProcessor, AutoModel

        if settings.connector:
            return cls.of_captioner(load_captioner(name), load_processor(name))
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        config = getattr(config, "vision_config", config)  # Of a model with a text tower too.
        options: dict[str, Any] = {"dtype": torch.float32, "trust_remote_code": False}
        backbone = cls(
            AutoModel.from_pretrained(name, config=config, **options)
            if settings.pretrained
            else AutoModel.from_config(config, **options)
        )
        processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        return backbone, preparation.of_processor(processor, settings.image_size)

    @classmethod
    def of_captioner(
        cls, network: Any, processor: Any
    ) -> tuple["TransformersBackbone", Preparation]:
        size = network.config.vision_config.image_size
        return cls(tower_of(network)), preparation.of_processor(processor.image_processor, size)

    @classmethod
    def load(cls, folder: Path) -> "TransformersBackbone | Dinov2":
        """transformers is not told the folder, where it would follow adapters and index files."""
        content, files = read_any(folder / CONFIG), weight_files(folder)
        weights = {name: x for file in files for name, x in load_tensors(file).items()}
        if is_usual_dinov2(content, weights):
            return Dinov2(content, weights)
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        kind, config = transformers_class(content)
        network, faults = kind.from_pretrained(
            None,
            config=config,
            state_dict=weights,
            dtype=torch.float32,
            use_kernels=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        if any(faults.values()):  # It would go on with random weights in place of absent ones.
            raise CvlnmError(f"{files[0]} does not fit {CONFIG}. {COPY_AGAIN}")
        return cls(network)

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        follow_umask(*weight_files(folder))

    def forward(self, pixels: Tensor) -> Tensor:
        if self._has_connector:
            tiles = pixels.contiguous()[:, None] if self._takes_tiles else pixels
            return torch.stack([*self.network.get_image_features(tiles).pooler_output])
        output = self.network(pixel_values=pixels, **self._options)
        if self.pools_by_attention:
            return torch.cat([output.pooler_output[:, None], output.last_hidden_state], 1)
        return output.last_hidden_state


def tokens_outermost(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """The same values, in the order in which torch's attention projects them in one product.

    Otherwise autocast copies the weights for each token, which costs more than all other layers.
    """
    return *(x.transpose(0, 1).contiguous().transpose(0, 1) for x in inputs[:3]), *inputs[3:]


type Backbone = TimmBackbone | TransformersBackbone
LIBRARIES: dict[str, Any] = {kind.library: kind for kind in (TimmBackbone, TransformersBackbone)}


def fetch_backbone(settings: GridSettings, folder: Path | None) -> tuple[Backbone, Preparation]:
    """Both libraries keep a `config.json`, and only timm's names an `architecture`."""
    from huggingface_hub import hf_hub_download

    name = str(folder or settings.backbone)
    if not folder and "/" not in name:
        return TimmBackbone.fetch(name, {}, settings)
    config = read_json(folder / CONFIG if folder else Path(hf_hub_download(name, CONFIG)))
    if "architecture" not in config:
        return TransformersBackbone.fetch(name, settings)
    source = "local-dir" if folder else "hf-hub"
    return TimmBackbone.fetch(f"{source}:{name}", config.get("model_args", {}), settings)
