"""A backbone gets the pixels that its own library would give it."""

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from timm.models import save_for_hf

from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.settings.vision import FeatureSettings, GridSettings
from cvlnm.vision.extractors import identity_of
from cvlnm.vision.grid import GridExtractor, store_backbone
from tests.helpers.toy_training import CPU

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 50, 3), np.uint8))
SQUARE = {"size": {"height": 32, "width": 32}, "do_center_crop": False}
UNCROPPED = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}
TINY_TIMM = {"embed_dim": 8, "depth": 1, "num_heads": 2, "patch_size": 8}
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def fed(folder):
    extract, seen = GridExtractor.load(folder, CPU), []
    extract.backbone.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    list(extract([(0, PHOTO)]))
    return seen[0]


def store_with(processor, folder, config=None, **settings):
    config = config or transformers.Dinov2Config(**TINY)
    transformers.AutoModel.from_config(config).save_pretrained(folder / "own")
    processor.save_pretrained(folder / "own")
    store_backbone(GridSettings(backbone="own", **settings), folder / "own", folder / "stored")
    return folder / "stored"


def store_timm(folder, arguments=(), config=(), **settings):
    arguments = TINY_TIMM | dict(arguments)
    network = timm.create_model("test_vit", **arguments)
    save_for_hf(network, own := folder / "own", model_args=arguments, safe_serialization=True)
    content = read_json(own / "config.json")
    content["pretrained_cfg"] |= dict(config)
    write_json(own / "config.json", content)
    store_backbone(GridSettings(backbone="own", **settings), own, folder / "stored")
    return folder / "stored"


@pytest.mark.parametrize(
    ("family", "switches"),
    [
        ("ViT", SQUARE),
        ("ViT", SQUARE | {"do_normalize": False}),
        ("ViT", SQUARE | {"do_normalize": False, "do_rescale": False}),
        ("ViT", SQUARE | {"rescale_factor": 1 / 127.5, "image_mean": 1.0, "image_std": 1.0}),
        ("Bit", UNCROPPED | IMAGENET),
        ("CLIP", UNCROPPED),
        ("Siglip", SQUARE),
        ("MobileNetV2", UNCROPPED),
        ("MobileViT", UNCROPPED),
        ("MobileViT", UNCROPPED | {"do_flip_channel_order": False, "resample": 2}),
        ("EfficientNet", SQUARE | IMAGENET | {"resample": 0}),
        ("EfficientNet", SQUARE | {"include_top": False}),
        ("EfficientNet", SQUARE | {"rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
)
def test_pixels_are_the_image_processors(tmp_path, family, switches):
    processor = getattr(transformers, f"{family}ImageProcessor")(**switches)
    expected = processor(PHOTO, return_tensors="pt")["pixel_values"]
    level = (expected.max() - expected.min()).item() / 255  # Two resizers may round differently.
    assert (fed(store_with(processor, tmp_path)) - expected).abs().max() < 2.5 * level


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_pixels_are_timms(tmp_path, interpolation):
    config = {"interpolation": interpolation, "mean": [0.1, 0.2, 0.3], "std": [0.4, 0.5, 0.6]}
    expected = timm.data.create_transform(32, crop_pct=1.0, **config)(PHOTO)[None]
    torch.testing.assert_close(fed(store_timm(tmp_path, config=config, image_size=32)), expected)


def test_only_a_backbone_that_is_fed_otherwise_than_in_format_1_has_a_new_identity(tmp_path):
    def shaping(name, processor):
        identity = identity_of(store_with(processor, tmp_path / name), FeatureSettings())
        return {key: identity[key] for key in identity.keys() - {"kind", "weights", "side", "size"}}

    assert shaping("dinov2", transformers.BitImageProcessor(**UNCROPPED, **IMAGENET)) == {
        "mean": IMAGENET["image_mean"],
        "deviation": IMAGENET["image_std"],
    }
    assert shaping("mobile", transformers.MobileViTImageProcessor(**UNCROPPED, resample=2)) == {
        "mean": [0, 0, 0],
        "deviation": [1, 1, 1],
        "channels": "bgr",
        "resampling": "bilinear",
    }


def test_a_register_is_no_class_token(tmp_path):
    registers = {"reg_tokens": 1, "global_pool": "avg"}
    assert store_timm(tmp_path / "a", registers, image_size=32, class_token=True).is_dir()
    with pytest.raises(CvlnmError, match="no class token"):
        store_timm(
            tmp_path / "b", registers | {"class_token": False}, image_size=32, class_token=True
        )


def test_registers_are_no_patches(tmp_path):
    """Four patches, four registers and the class token would pass for three by three."""
    config = transformers.Dinov2WithRegistersConfig(**TINY)
    with pytest.raises(CvlnmError, match="5 other tokens cannot be told from its patches"):
        store_with(transformers.ViTImageProcessor(), tmp_path, config, image_size=16)
    with pytest.raises(CvlnmError, match="5 other tokens cannot be told from its patches"):
        store_timm(tmp_path / "timm", {"reg_tokens": 4}, image_size=16)
