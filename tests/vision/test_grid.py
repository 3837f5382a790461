import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from timm.models import save_for_hf
from torch.profiler import profile

from cvlnm.errors import CvlnmError
from cvlnm.settings.vision import FeatureSettings, GridSettings
from cvlnm.vision.backbones import TransformersBackbone
from cvlnm.vision.extractors import identity_of, load_extractor
from cvlnm.vision.grid import store_backbone
from tests.helpers.toy_training import CPU

SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
PATCHES = SMALL | {"image_size": 32, "patch_size": 8}
CONFIGS = {
    "vit": lambda: transformers.ViTConfig(**PATCHES),
    "registers": lambda: transformers.Dinov2WithRegistersConfig(**PATCHES),
    "clip": lambda: transformers.CLIPConfig(text_config=SMALL, vision_config=PATCHES),
    "siglip": lambda: transformers.SiglipConfig(text_config=SMALL, vision_config=PATCHES),
    "resnet": lambda: transformers.ResNetConfig(hidden_sizes=[8, 16], depths=[1, 1]),
}
PHOTO = Image.merge("RGB", [Image.linear_gradient("L").rotate(90 * n) for n in range(3)])


def extract(folder, *photos):
    pairs = load_extractor(folder, FeatureSettings(), CPU)(enumerate(photos))
    return [regions for _, regions in pairs]


def pixels(size, mean, deviation, resampling=Image.Resampling.BILINEAR):
    squashed = np.array(PHOTO.resize((size, size), resampling)) / 255
    return torch.tensor((squashed - mean) / deviation).float().permute(2, 0, 1)[None]


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_transformers_folder_gives_its_own_patches(tmp_path, kind):
    network = transformers.AutoModel.from_config(CONFIGS[kind]()).eval()
    network.save_pretrained(own := tmp_path / "my backbone")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(own)
    store_backbone(GridSettings(backbone="my backbone"), own, tmp_path / "stored")
    (regions,) = extract(tmp_path / "stored", PHOTO)
    hidden = getattr(network, "vision_model", network)(pixels(32, 0.5, 0.5)).last_hidden_state[0]
    expected = hidden.flatten(1).T if kind == "resnet" else hidden[-16:]
    np.testing.assert_allclose(regions.columns["object"], expected.detach(), atol=3e-3, rtol=2e-3)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_a_timm_folder_gives_its_own_cells(tmp_path, name):
    network = timm.create_model(name).eval()
    save_for_hf(network, own := tmp_path / "my backbone #1", safe_serialization=True)
    store_backbone(GridSettings(backbone="x", side=99), own, tmp_path / "stored")
    (regions,) = extract(tmp_path / "stored", PHOTO)
    config = network.pretrained_cfg
    given = pixels(160, config["mean"], config["std"], Image.Resampling.BICUBIC)
    hidden = network.forward_features(given)[0].detach()
    expected = hidden[1:] if name == "test_vit" else hidden.flatten(1).T
    np.testing.assert_allclose(regions.columns["object"], expected, atol=3e-3, rtol=2e-3)


@pytest.mark.parametrize(
    ("name", "size", "shape"),
    [
        ("facebook/dinov2-small", 56, (4, 384)),
        ("timm/resnet18.a1_in1k", 128, (4, 512)),
        ("resnet18.a1_in1k", 32, (1, 512)),
    ],
)
def test_a_backbone_is_fetched_by_name(tmp_path, name, size, shape):
    store_backbone(GridSettings(backbone=name, image_size=size, side=2), None, tmp_path)
    assert extract(tmp_path, PHOTO)[0].columns["object"].shape == shape


def test_cells_lie_where_their_boxes_say_and_ignore_other_photos(tmp_path):
    settings = GridSettings(backbone="test_resnet", pretrained=False, image_size=512, side=2)
    store_backbone(settings, None, tmp_path)
    blank = Image.new("RGB", (200, 100))
    (marked := blank.copy()).paste("white", (170, 0, 200, 15))
    plain, changed, _ = extract(tmp_path, blank, marked, PHOTO)
    difference = abs(changed.columns["object"] - plain.columns["object"]).sum(1)
    assert changed.columns["boxes"][difference.argmax()].tolist() == [100, 0, 200, 50]
    alone = extract(tmp_path, blank)[0].columns["object"]
    np.testing.assert_allclose(alone, plain.columns["object"], rtol=2e-3, atol=1e-5)


def test_channels_may_come_last(tmp_path):
    settings = GridSettings(backbone="swin_tiny_patch4_window7_224", pretrained=False)
    store_backbone(settings, None, tmp_path)
    assert extract(tmp_path, PHOTO)[0].columns["object"].shape == (49, 768)


def test_a_backbone_is_told_from_itself_at_another_size(tmp_path):
    def identity(folder, size):
        settings = GridSettings(backbone="test_vit", pretrained=False, image_size=size)
        store_backbone(settings, None, tmp_path / folder)
        return identity_of(tmp_path / folder, FeatureSettings())

    assert identity("a", 32) == identity("b", 32) != identity("c", 64)


def test_what_is_no_vision_backbone_is_refused(tmp_path):
    with pytest.raises(CvlnmError, match=r"(?s)grid\.backbone: resnet19 cannot.*timm name"):
        store_backbone(GridSettings(backbone="resnet19"), None, tmp_path / "stored")
    transformers.BertModel(transformers.BertConfig(**SMALL)).save_pretrained(tmp_path / "bert")
    with pytest.raises(CvlnmError, match="reads no images"):
        store_backbone(GridSettings(backbone="bert"), tmp_path / "bert", tmp_path / "stored")


def test_what_gives_no_fixed_grid_is_refused(tmp_path):
    with pytest.raises(CvlnmError, match="no grid of patches"):
        store_backbone(GridSettings(backbone="pit_ti_224", pretrained=False), None, tmp_path / "a")
    transformers.ViTMAEModel(transformers.ViTMAEConfig(**PATCHES)).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    with pytest.raises(CvlnmError, match="at random"):
        store_backbone(GridSettings(backbone="mae"), tmp_path, tmp_path / "b")


@pytest.mark.parametrize("kind", ["vit", "registers"])
def test_the_class_token_is_a_region_of_the_whole_photo(tmp_path, kind):
    network = transformers.AutoModel.from_config(CONFIGS[kind]()).eval()
    network.save_pretrained(own := tmp_path / "own")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(own)
    store_backbone(GridSettings(backbone="own", side=2, class_token=True), own, tmp_path / "stored")
    (regions,) = extract(tmp_path / "stored", PHOTO)
    token = network(pixels(32, 0.5, 0.5)).last_hidden_state[0, 0].detach()
    np.testing.assert_allclose(regions.columns["object"][4], token, atol=3e-3, rtol=2e-3)
    assert regions.columns["boxes"][3:].tolist() == [[128, 128, 256, 256], [0, 0, 256, 256]]


def test_siglips_pooled_vector_serves_as_its_class_token(tmp_path):
    network = transformers.AutoModel.from_config(CONFIGS["siglip"]()).eval()
    network.save_pretrained(own := tmp_path / "own")
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(own)
    store_backbone(GridSettings(backbone="own", side=2, class_token=True), own, tmp_path / "stored")
    (regions,) = extract(tmp_path / "stored", PHOTO)
    pooled = network.vision_model(pixels(32, 0.5, 0.5)).pooler_output[0].detach()
    np.testing.assert_allclose(regions.columns["object"][4], pooled, atol=3e-3, rtol=2e-3)


def test_so_does_that_of_a_timm_model_which_pools_by_attention(tmp_path):
    arguments = {"class_token": False, "global_pool": "map", "num_classes": 0}
    network = timm.create_model("test_vit", **arguments).eval()
    save_for_hf(network, own := tmp_path / "own", model_args=arguments, safe_serialization=True)
    store_backbone(GridSettings(backbone="x", side=99, class_token=True), own, tmp_path / "stored")
    (regions,) = extract(tmp_path / "stored", PHOTO)
    config = network.pretrained_cfg
    given = pixels(160, config["mean"], config["std"], Image.Resampling.BICUBIC)
    expected = torch.cat([network.forward_features(given)[0], network(given)]).detach()
    np.testing.assert_allclose(regions.columns["object"], expected, atol=3e-3, rtol=2e-3)


def test_siglips_pooling_does_not_repeat_its_weights_for_each_token():
    network = transformers.SiglipVisionModel(CONFIGS["siglip"]().vision_config)
    backbone = TransformersBackbone(network)
    seen = profile(record_shapes=True, acc_events=True)
    with torch.inference_mode(), torch.autocast("cpu"), seen:
        backbone.eval()(torch.randn(3, 3, 32, 32))
    matrices = [event.input_shapes[1] for event in seen.events() if event.name == "aten::bmm"]
    assert {shape[0] for shape in matrices} == {3 * 2}  # Photos times heads.


def test_a_convolutional_backbone_has_no_class_token(tmp_path):
    settings = GridSettings(backbone="test_resnet", pretrained=False, class_token=True)
    with pytest.raises(CvlnmError, match=r"no class token\. Remove grid\.class_token"):
        store_backbone(settings, None, tmp_path)
