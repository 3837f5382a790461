"""Grid features: each cell of a frozen backbone's last map is a region."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import explaining_refusals
from cvlnm.files.folders import COPY_AGAIN, naming_file_in_errors
from cvlnm.files.text import write_json
from cvlnm.runtime.feeding import read_ahead, send
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.stored import GRID, GRID_FORMAT, GridDescription, Preparation
from cvlnm.settings.vision import GridSettings
from cvlnm.vision.backbones import CONFIG, LIBRARIES, Backbone, fetch_backbone
from cvlnm.vision.store import Regions

MOST_OTHER_TOKENS = 5
"""A class token and four registers."""
CLASS_TOKEN = re.compile(r"\b(cls|class)_(register_)?(token|embedding)")
ANY_TOKEN = re.compile(r"(cls|class|reg|register|dist|distillation|detection)_tokens?$")
"""Both libraries' names for the weights of tokens that are no patches."""
NO_CLASS_TOKEN = "it has no class token. Remove grid.class_token"
UPGRADE = "Copy the whole model folder again, or upgrade {} if a newer one wrote it."


def store_backbone(
    settings: GridSettings, own_folder: Path | None, folder: Path, for_detector: bool = False
) -> None:
    """Leave in `folder` all that is needed to use it offline. A detector takes any class token."""
    setting = "detector.weights" if for_detector else "grid.backbone"
    torch.manual_seed(0)  # For any weights that are not pretrained.
    try:
        with explaining_refusals(folder), torch.no_grad():
            backbone, preparation = fetch_backbone(settings, own_folder)
            probe = torch.randn(1, 3, preparation.size, preparation.size)
            outputs = [backbone.eval()(probe) for _ in range(2)]
            if for_detector and has_class_token(backbone, outputs[0]):
                settings = settings.model_copy(update={"class_token": True})
            once, again = (as_regions(output, settings) for output in outputs)
            if not torch.allclose(once, again, atol=1e-3):
                raise ValueError("it hides or shuffles patches at random")
            check_tokens(backbone, outputs[0], settings)
    except Exception as error:  # Each library, model and network fails in its own way.
        raise CvlnmError(
            f"{setting}: {own_folder or settings.backbone} cannot be used: {error}\n"
            "Give a timm name such as convnext_tiny, a Hugging Face name such as "
            "facebook/dinov2-small, or offline a folder of one, and an image_size that it takes."
        ) from error
    backbone.save(folder)
    description = {
        "format": GRID_FORMAT,
        "library": backbone.library,
        "preparation": preparation.model_dump(),
        "settings": settings.model_dump(),
    }
    write_json(folder / GRID, description)


def check_tokens(backbone: Backbone, features: Tensor, settings: GridSettings) -> None:
    """`as_regions` goes by the number of tokens, and only the weights tell what they are."""
    if features.dim() == 4 or backbone.pools_by_attention or settings.connector:
        return
    weights = dict(backbone.named_parameters())
    others = sum(x.shape[:-1].numel() for name, x in weights.items() if ANY_TOKEN.search(name))
    if others > 1 and features.shape[1] - others != as_maps(features).shape[-1] ** 2:
        raise ValueError(f"its {others} other tokens cannot be told from its patches")
    if settings.class_token and not has_class_token(backbone, features):
        raise ValueError(NO_CLASS_TOKEN)


def has_class_token(backbone: Backbone, features: Tensor) -> bool:
    is_named = any(CLASS_TOKEN.search(name) for name, _ in backbone.named_parameters())
    has_other_tokens = features.numel() > as_maps(features).numel()
    return has_other_tokens and (is_named or backbone.pools_by_attention)


class GridExtractor:
    def __init__(
        self,
        backbone: torch.nn.Module,
        preparation: Preparation,
        settings: GridSettings,
        hardware: Hardware,
    ) -> None:
        self.backbone, self.preparation = backbone.eval().to(hardware.device), preparation
        self._settings, self._hardware = settings, hardware

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> Self:
        grid = GridDescription.read(folder)
        with naming_file_in_errors(folder / CONFIG, UPGRADE.format(grid.library)):
            backbone = LIBRARIES[grid.library].load(folder)
        extractor = cls(backbone, grid.preparation, grid.settings, hardware)
        with naming_file_in_errors(folder / GRID, f"It may not fit {CONFIG}. {COPY_AGAIN}"):
            extractor._cells(np.stack([extractor._squash(Image.new("RGB", (1, 1)))]))
        return extractor

    def __call__[K](self, photos: Iterable[tuple[K, Image.Image]]) -> Iterator[tuple[K, Regions]]:
        def squash(photo: tuple[K, Image.Image]) -> tuple[K, tuple[int, int], np.ndarray]:
            key, image = photo
            return key, image.size, self._squash(image)

        squashed = read_ahead(squash, photos, self._hardware.workers)
        for batch in batched(squashed, 64 if self._hardware.on_gpu else 8):
            keys, sizes, pixels = zip(*batch, strict=True)
            for key, size, cells in zip(keys, sizes, self._cells(np.stack(pixels)), strict=True):
                wholes = [cell_boxes(size, 1)] * self._settings.class_token
                boxes = np.vstack([cell_boxes(size, math.isqrt(len(cells))), *wholes])
                yield key, Regions(size, {"object": cells, "boxes": boxes})

    def _squash(self, image: Image.Image) -> np.ndarray:
        """A crop would cut off things that the captions mention."""
        size, resampling = self.preparation.size, self.preparation.resampling
        pixels = np.asarray(image.resize((size, size), Image.Resampling[resampling.upper()]))
        return pixels[..., ::-1] if self.preparation.channels == "bgr" else pixels

    @torch.inference_mode()
    def _cells(self, photos: np.ndarray) -> np.ndarray:
        device, dtype = self._hardware.device, self._hardware.dtype
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            features = self.backbone(self.normalised(send(torch.from_numpy(photos), device)))
        return self.regions(features).cpu().numpy()

    def normalised(self, photos: Tensor) -> Tensor:
        """The backbone's input, from bytes [images, size, size, channels]."""
        pixels = photos / 255
        mean, deviation = pixels.new_tensor([self.preparation.mean, self.preparation.deviation])
        return ((pixels - mean) / deviation).permute(0, 3, 1, 2)

    def regions(self, features: Tensor) -> Tensor:
        """Turn the backbone's output into regions, rounded as the store holds them."""
        return as_regions(features.float(), self._settings).half()


def as_regions(features: Tensor, settings: GridSettings) -> Tensor:
    """[images, regions, width]: the cells row by row, then any class token."""
    maps = as_maps(features)
    side = maps.shape[-1] if settings.connector else min(settings.side, maps.shape[-1])
    cells = F.adaptive_avg_pool2d(maps, side).flatten(2).mT
    if not settings.class_token:
        return cells
    if features.numel() == maps.numel():
        raise ValueError(NO_CLASS_TOKEN)
    return torch.cat([cells, features[:, :1]], 1)


def as_maps(features: Tensor) -> Tensor:
    """A transformer's patches come last, after its class and register tokens."""
    if features.dim() == 4:
        return features
    if features.dim() != 3:
        raise ValueError("it gives neither maps nor patches")
    side = math.isqrt(tokens := features.shape[1])
    if side == 1 or tokens - side * side > MOST_OTHER_TOKENS:
        raise ValueError(f"its {tokens} tokens are no grid of patches")
    return features[:, -side * side :].mT.unflatten(2, (side, side))


def cell_boxes(size: tuple[int, int], side: int) -> np.ndarray:
    row, column = np.divmod(np.arange(side * side), side)
    corners = np.stack([column, row, column + 1, row + 1], 1) / side
    return (corners * [*size, *size]).astype(np.float32)
