import subprocess
import sys

import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

from cvlnm.vision.backbones import TransformersBackbone
from cvlnm.vision.dinov2 import Dinov2


def stored(folder, **changes):
    sizes = {"hidden_size": 12, "num_hidden_layers": 2, "num_attention_heads": 3}
    torch.manual_seed(0)
    network = Dinov2Model(Dinov2Config(image_size=56, **sizes, **changes)).eval()
    for weight in network.parameters():
        weight.data.normal_(std=0.3)
    (backbone := TransformersBackbone(network)).save(folder)
    return backbone


@pytest.mark.parametrize("size", [28, 56, 75])
@pytest.mark.parametrize("changes", [{}, {"use_swiglu_ffn": True}, {"hidden_act": "relu"}])
@torch.no_grad()
def test_a_stored_dinov2_equals_that_of_transformers(tmp_path, size, changes):
    theirs, pixels = stored(tmp_path, **changes), torch.randn(2, 3, size, size)
    ours = TransformersBackbone.load(tmp_path)
    assert isinstance(ours, Dinov2) == (not changes)
    torch.testing.assert_close(ours(pixels), theirs(pixels), atol=1e-4, rtol=0)


def test_captioning_with_it_imports_no_slow_library(tmp_path):
    stored(tmp_path)
    code = (
        "import sys, pathlib, cvlnm.cli, cvlnm.captioner, cvlnm.vision.backbones as b;"
        "b.TransformersBackbone.load(pathlib.Path(sys.argv[1]));"
        "print({'transformers', 'timm', 'numba', 'scipy', 'pandas'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "set()\n"
