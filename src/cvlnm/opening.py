"""Opens what captions a photo: a model folder, or a pretrained captioner as it comes."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from cvlnm.data.chat import LONGEST_ANSWER, describes_captioner, load_processor
from cvlnm.data.subwords import pretrained_tokenizer
from cvlnm.data.vocabulary import Subwords
from cvlnm.decoding.ensemble import AnyModel, load_model
from cvlnm.errors import CvlnmError
from cvlnm.files.folders import COPY_AGAIN, naming_file_in_errors, weight_files
from cvlnm.files.hub import NAME, fetch_model
from cvlnm.files.records import read_any
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.language_model import LanguageModel
from cvlnm.models.vision_language import language_half
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings import RuntimeSettings
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.settings.model import ModelSettings
from cvlnm.settings.stored import (
    BACKBONE,
    DECODING,
    GRID,
    MODEL,
    StoredDecoding,
    check_decoding,
    check_extractor,
)
from cvlnm.settings.transformers import LanguageModelSettings
from cvlnm.settings.vision import FeatureSettings, GridSettings
from cvlnm.vision.backbones import CONFIG, TransformersBackbone
from cvlnm.vision.extractors import Extractor, identity_of, load_extractor
from cvlnm.vision.grid import GridExtractor
from cvlnm.vision.towers import load_captioner

type Device = Literal["auto", "cpu", "cuda"]
type Precision = Literal["fp32", "bf16", "auto"]

UNTUNED = StoredDecoding(beam=1, precision="auto")


class Opened(NamedTuple):
    model: AnyModel
    extractor: Extractor
    decoding: DecodingSettings
    hardware: Hardware


def open_model(
    source: str | os.PathLike[str],
    revision: str | None,
    device: Device,
    precision: Precision | None,
    allow_code: bool,
    prompt: str | None = None,
) -> Opened:
    if device not in ("auto", "cpu", "cuda") or precision not in ("fp32", "bf16", "auto", None):
        raise CvlnmError(
            "device must be auto, cpu or cuda, and precision fp32, bf16 or auto. "
            "CUDA_VISIBLE_DEVICES chooses among GPUs."
        )
    folder = _folder_of(os.fspath(source), revision)
    is_untuned = not (folder / DECODING).exists()
    if prompt and not is_untuned:
        raise CvlnmError(f"{source} was trained in its own way, and takes no prompt. Remove it.")
    stored = UNTUNED if is_untuned else StoredDecoding.read(folder)
    runtime = RuntimeSettings(
        device=device, precision=precision or stored.precision, fixed_shapes=False
    )
    hardware = Hardware.choose(runtime)
    if is_untuned:
        with naming_file_in_errors(Path(source), "Choose a captioner of docs/drafters.md."):
            return Opened(*_untuned(folder, prompt, hardware), stored.settings, hardware)
    model = load_model(folder, allow_code)
    check_decoding(folder, stored, f"Set {{}} to 0 in {DECODING}")
    return Opened(model, _extractor_of(model, folder, hardware), stored.settings, hardware)


def _folder_of(name: str, revision: str | None) -> Path:
    folder = Path(name) if revision is None else fetch_model(name, revision, describes_captioner)
    with naming_file_in_errors(folder, "Check the path and its permissions."):
        folder = folder.expanduser()
        if NAME.fullmatch(name) and not folder.exists():
            raise CvlnmError(
                f"There is no folder {folder}. Give one such as results/cvlnm/model. If it is a "
                'name on the Hugging Face Hub, add --revision main, or revision="main" in Python.'
            )
        is_captioner = (folder / CONFIG).exists() and describes_captioner(read_any(folder / CONFIG))
        if not (is_captioner or (folder / DECODING).exists()):
            example = folder / "model" if (folder / "model").is_dir() else "results/cvlnm/model"
            raise CvlnmError(
                f"{folder} is no whole model folder, since it has no {DECODING}. "
                f"Give one such as {example}."
            )
    return folder


def _untuned(folder: Path, prompt: str | None, hardware: Hardware) -> tuple[AnyModel, Extractor]:
    """Build in memory what an experiment with no epochs would publish."""
    captioner, processor = load_captioner(folder), load_processor(folder)
    tower = TransformersBackbone.of_captioner(captioner, processor)
    chat = LanguageModelSettings(join="chat", tuning="frozen")
    network, probe = language_half(captioner, processor, prompt or chat.prompt)
    settings = ModelSettings(drafter="language-model", language_model=chat, deliberate=False)
    pieces, width = Subwords(pretrained_tokenizer(folder), "", "unicode"), probe.regions.shape[2]
    model = CaptionModel(settings, pieces, [], width, LONGEST_ANSWER, {}, None, network)
    assert isinstance(model.drafter, LanguageModel)
    probe.check(model.drafter, pieces.pieces)
    return model.eval(), GridExtractor(*tower, GridSettings(connector=True), hardware)


def _extractor_of(model: AnyModel, folder: Path, hardware: Hardware) -> Extractor:
    if model.extractor.get("kind") == "imported":
        raise CvlnmError(
            f"{folder} was trained on imported features, and has nothing to extract them from "
            "a photo with. Train a model on grid.backbone or on a detector."
        )
    with naming_file_in_errors(folder / MODEL):
        own, regions = folder / "extractor", FeatureSettings(**model.extractor.get("regions", {}))
    identity = identity_of(own, regions)
    same_weights = identity["weights"] == model.extractor.get("weights")
    suspect = weight_files(own)[0]
    if same_weights and (identity["kind"] == "grid" or "backbone" in model.extractor):
        suspect = own / (GRID if identity["kind"] == "grid" else BACKBONE)
    model.check_features(identity, suspect, f"Either it or {MODEL} has changed. {COPY_AGAIN}")
    check_extractor(folder)
    return load_extractor(own, regions, hardware)
