"""Model folders that are damaged, or that try to lead out of themselves."""

import json
import os
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from cvlnm import Captioner, CvlnmError
from cvlnm.decoding.ensemble import load_model
from cvlnm.files.text import read_json, write_json
from cvlnm.files.weights import load_tensors, save_tensors
from cvlnm.language.ngrams import NgramIdf
from cvlnm.settings import Settings
from cvlnm.settings.layers import Layer
from cvlnm.settings.start import with_start
from cvlnm.settings.vision import FeatureSettings
from cvlnm.vision.detector.loading import load_detector
from cvlnm.vision.extractors import identity_of, load_extractor
from tests.helpers.published import cvlnm, refusal
from tests.helpers.toy_training import CPU

SAMPLES = Path(__file__).with_name("format-1")
PHOTO = Image.radial_gradient("L")


def caption(folder):
    result = Captioner.load(folder).caption(PHOTO)
    return [result.draft, result.caption]


def start_from(folder):
    def validate(layers):
        return Settings(**layers[0].values)

    return with_start([Layer("mine.yaml", {"start_from": folder})], validate)


READERS = {
    "timm": caption,
    "transformers": caption,
    "ensemble": load_model,
    "detector": load_detector,
}
CASES = [
    (sample, str(file.relative_to(SAMPLES / sample)), read)
    for sample, read in READERS.items()
    for file in sorted((SAMPLES / sample).rglob("*.*"))
    if file.name != "expected.json"
] + [("timm", "model.json", start_from), ("timm", "extractor/grid.json", start_from)]


def copy(sample, tmp_path):
    return shutil.copytree(SAMPLES / sample, tmp_path / "model")


def change(file, **values):
    write_json(file, read_json(file) | values)


def ruins(file):
    """Contents that no reader can accept."""
    whole = file.read_bytes()
    yield from (b"", whole[: len(whole) // 2], b"\xff\x00" * 9, b"null", b"[1]", b"[" * 100_000)
    if file.suffix == ".safetensors":
        save_tensors(dict(list(load_tensors(file).items())[:-1]), file)
        yield file.read_bytes()


def variants(content, depth=2):
    """With one value gone or of another type. Some of these do no harm."""
    for key, value in content.items() if isinstance(content, dict) and depth else ():
        yield {other: x for other, x in content.items() if other != key}
        yield from (content | {key: x} for x in ("text", [-1], *variants(value, depth - 1)))


@pytest.mark.parametrize(("sample", "name", "read"), CASES)
def test_a_ruined_file_is_named_with_a_remedy(tmp_path, sample, name, read):
    file = (folder := copy(sample, tmp_path)) / name
    named = rf"(?s){file.name}.*\. (Copy|Mend|Check|Give|Put)"
    for content in list(ruins(file)):
        file.write_bytes(content)
        with pytest.raises(CvlnmError, match=named):
            read(folder)
    for replace in (file.unlink, file.mkdir):
        replace()
        with pytest.raises(CvlnmError, match=named):
            read(folder)


@pytest.mark.parametrize(("sample", "name", "read"), [c for c in CASES if c[1].endswith(".json")])
def test_a_wrong_value_is_harmless_or_its_file_is_named(tmp_path, sample, name, read):
    file, messages = (folder := copy(sample, tmp_path)) / name, []
    for content in [*variants(read_json(file)), ["one word"]]:
        file.write_text(json.dumps(content))
        try:
            read(folder)
        except CvlnmError as error:
            messages.append(str(error))
    assert messages
    assert [message for message in messages if file.name not in message] == []


@pytest.mark.parametrize("read", [caption, load_model, start_from])
def test_a_file_without_permission_is_named(tmp_path, monkeypatch, read):
    def refuse(path, *arguments, real=Path.open, **options):  # Root may read anything.
        if path.name == "weights.safetensors":
            raise PermissionError(13, "Permission denied", str(path))
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(CvlnmError, match=r"weights\.safetensors: Permission denied.*permissions"):
        read(SAMPLES / "timm")


@pytest.mark.parametrize("keys", [{"other": [1]}, {"keys": []}, {"keys": [1]}, {"keys": [[1]]}])
def test_wrong_document_frequencies_are_named(tmp_path, keys):
    tensors = {name: torch.tensor(x) for name, x in (keys | {"weights": [1.0]}).items()}
    save_tensors(tensors, tmp_path / "rarity.safetensors")
    with pytest.raises(CvlnmError, match=r"rarity\.safetensors cannot be used"):
        NgramIdf.load(tmp_path)


def test_members_with_other_words_are_refused(tmp_path):
    file = copy("ensemble", tmp_path) / "member-1/vocabulary.json"
    write_json(file, read_json(file)[::-1])
    with pytest.raises(CvlnmError, match="member-1 does not fit member-0"):
        load_model(tmp_path / "model")


@pytest.fixture
def offline(monkeypatch):
    """No name is resolved and no connection is made, and the test fails if any is tried."""
    tried = []

    def refuse(*arguments, **_):
        tried.append(arguments)
        raise RuntimeError("this test has no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert tried == []


def test_timm_is_given_no_source(tmp_path, offline):
    file = copy("timm", tmp_path) / "extractor/config.json"
    sound, outside = read_json(file), SAMPLES / "timm/extractor"
    for arguments in (
        {"checkpoint_path": str(outside / "weights.safetensors")},
        {"pretrained": True},
        {"pretrained_cfg_overlay": {"file": str(outside / "weights.safetensors")}},
    ):
        change(file, model_args=sound["model_args"] | arguments)
        with pytest.raises(CvlnmError, match=r"config\.json.*model_args must not hold"):
            caption(tmp_path / "model")
    for name in ("hf-hub:some/model", f"local-dir:{outside}", "convnext_newer"):
        write_json(file, sound | {"architecture": name})
        with pytest.raises(CvlnmError, match=r"config\.json.*no architecture.*upgrade timm"):
            caption(tmp_path / "model")


def test_what_would_lead_transformers_elsewhere_is_ignored(tmp_path, offline):
    own = copy("transformers", tmp_path) / "extractor"
    change(
        own / "config.json",
        attn_implementation="kernels-community/flash-attn",
        quantization_config={"quant_method": "mxfp4"},
        transformers_weights="other.safetensors.index.json",
        configuration_files=["config.1.0.0.json"],
        auto_map={"AutoModel": "some/model--code.Model"},
    )
    write_json(own / "adapter_config.json", {"base_model_name_or_path": "some/model"})
    write_json(own / "other.safetensors.index.json", {"weight_map": {"a": "../../a.safetensors"}})
    assert caption(own.parent) == read_json(own.parent / "expected.json")


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"backbone": "some/model", "default_backbone": "some/model"}, "does not fit"),
        (
            {"backbone_config": {"model_type": "timm_backbone", "backbone": "hf-hub:some/model"}},
            "no architecture",
        ),
        (
            {"model_type": "timm_wrapper", "architecture": "hf-hub:some/model", "num_classes": 0},
            "no architecture",
        ),
        ({"model_type": "mamba"}, "reads no images"),
    ],
)
def test_transformers_is_given_no_network_to_fetch(tmp_path, offline, config, reason):
    file = copy("transformers", tmp_path) / "extractor/config.json"
    small = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 16}
    write_json(file, {"model_type": "dpt", **small, **config})
    with pytest.raises(CvlnmError, match=reason):
        caption(tmp_path / "model")


def test_a_detectors_initial_weights_are_not_fetched(tmp_path, offline):
    file = copy("detector", tmp_path) / "detector.json"
    settings = read_json(file)["settings"] | {"weights": "hf-hub:some/model"}
    change(file, settings=settings)
    stored = load_tensors(file.with_name("weights.safetensors"))
    for name, weight in load_detector(file.parent).state_dict().items():
        assert torch.equal(weight, stored[name])


@pytest.mark.parametrize(
    ("sample", "name", "read"),
    [
        ("timm", "vocabulary.json", caption),
        ("timm", "extractor", caption),
        ("timm", "extractor/weights.safetensors", start_from),
        ("ensemble", "member-1", load_model),
    ],
)
def test_a_link_out_of_the_folder_and_a_pipe_are_refused(tmp_path, sample, name, read):
    entry = (folder := copy(sample, tmp_path)) / name
    entry.symlink_to(entry.rename(tmp_path / "outside"))
    with pytest.raises(CvlnmError, match=f"{name} is neither a plain file"):
        read(folder)
    entry.unlink()
    os.mkfifo(entry)
    with pytest.raises(CvlnmError, match=f"{name} is neither a plain file"):
        read(folder)


@pytest.mark.parametrize("blobs", ["models--me--mine/blobs", "blobs/ab"])
def test_a_folder_in_a_hugging_face_cache_loads(tmp_path, blobs):
    folder = shutil.copytree(SAMPLES / "transformers", tmp_path / "models--me--mine/snapshots/1")
    (tmp_path / blobs).mkdir(parents=True)
    for number, file in enumerate(list(folder.rglob("*.*"))):
        blob = file.rename(tmp_path / blobs / str(number))
        file.symlink_to(blob.relative_to(file.parent, walk_up=True))
    (tmp_path / "link").symlink_to(folder)
    assert caption(tmp_path / "link") == read_json(folder / "expected.json")


def test_a_backbone_of_format_2_gives_its_cells():
    folder = SAMPLES.with_name("format-2")
    expected = read_json(folder / "expected.json")
    photo = Image.merge("RGB", [Image.linear_gradient("L").rotate(90 * n) for n in range(3)])
    ((_, regions),) = load_extractor(folder / "extractor", FeatureSettings(), CPU)([(0, photo)])
    np.testing.assert_allclose(regions.columns["object"], expected["cells"], atol=3e-3)
    assert identity_of(folder / "extractor", FeatureSettings()) == expected["identity"]


def test_the_command_captions_or_says_what_is_damaged(tmp_path):
    folder = copy("timm", tmp_path)
    PHOTO.save(photo := tmp_path / "photo.png")
    (entry,) = json.loads(cvlnm("caption", folder, photo, "--json"))
    assert [entry["draft"], entry["caption"]] == read_json(folder / "expected.json")
    change(folder / "extractor/config.json", architecture="convnext_newer")
    assert "extractor/config.json cannot be used" in refusal("caption", folder, photo)
