"""The exported file, which is tried before it is kept."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
from google.protobuf.message import DecodeError
from PIL import Image

from cvlnm.captioner import CaptionStream
from cvlnm.data.text import is_unspaced
from cvlnm.data.vocabulary import SPECIAL_TOKENS, Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.export.graph import build_graph
from cvlnm.export.steps import Steps
from cvlnm.files.atomic import replacing
from cvlnm.models.parallel import ParallelDrafter
from cvlnm.models.recalling_deliberator import RecallingDeliberator
from cvlnm.opening import open_model
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.vision.grid import GridExtractor

FORMAT = 1
PRODUCER = "cvlnm"
INSTEAD = "Use it through `cvlnm serve` or Captioner instead."


def export_model(
    source: str, revision: str | None, out: Path, beam: int | None, allow_code: bool
) -> None:
    _check_target(out)
    model, extractor, decoding, hardware = open_model(source, revision, "cpu", "fp32", allow_code)
    if not isinstance(extractor, GridExtractor):
        raise CvlnmError(
            f"{source} takes a detector's regions, and only a model of grid.backbone can be "
            f"exported. {INSTEAD}"
        )
    if any(isinstance(part, ParallelDrafter) for part in model.modules()):
        raise CvlnmError(
            f"{source} has a Transformer as its drafter, whose key-value cache cannot be exported. "
            f"{INSTEAD}"
        )
    if any(isinstance(part, RecallingDeliberator) for part in model.modules()):
        raise CvlnmError(
            f"{source} has a deliberator that reads a memory of captions, which cannot be "
            f"exported. {INSTEAD}"
        )
    if not model.vocabulary.tokens_are_words:
        raise CvlnmError(
            f"{source} writes subwords, and only a model of whole words can be exported. {INSTEAD}"
        )
    if beam:
        kept = decoding.model_dump(include={"length_penalty", "without_module"})
        decoding = DecodingSettings(beam=beam, **kept)
    if constraints := " and ".join(decoding.constraints):
        raise CvlnmError(
            f"{source} decodes with {constraints}, which cannot be exported. Add --beam "
            f"{decoding.beam} to export it with plain beam search, which gives other captions."
        )
    if decoding.consensus:
        raise CvlnmError(
            f"{source} decodes by consensus, which cannot be exported. Add --beam {decoding.beam} "
            "to export it with beam search, which gives other captions."
        )
    size = extractor.preparation.size
    probes = _probes(size)
    stream = CaptionStream(model, extractor, decoding, hardware)  # This also cuts a module off.
    captions = [caption for _, caption in stream(enumerate(probes), explain=False)]
    features = [regions.columns["object"] for _, regions in extractor(enumerate(probes))]

    try:
        with _silencing_warnings():
            graph = build_graph(Steps(model, extractor, decoding), size)
        graph.producer_name, graph.producer_version = PRODUCER, version("cvlnm")
        graph.metadata_props[PRODUCER] = json.dumps(
            {
                "format": FORMAT,
                "size": size,
                "resampling": extractor.preparation.resampling,
                "vocabulary": [*SPECIAL_TOKENS, *model.vocabulary.words],
                "unspaced": _unspaced(model.vocabulary),
                "decoding": decoding.model_dump(),
            }
        )
        content = ir.to_proto(graph).SerializeToString()
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        results = [session.run(None, {"pixels": np.asarray(probe)}) for probe in probes]
    except Exception as error:  # Each of three libraries fails in its own way.
        cause = error.__cause__ or error
        reason = str(cause).strip().partition("\n")[0].removesuffix(".")
        raise CvlnmError(
            f"{source} cannot be exported ({type(cause).__name__}: {reason}). A file holds at most "
            f"2 GB, and not every backbone or drafter can be traced. {INSTEAD}"
        ) from error

    unlike = sum(
        [model.vocabulary.decode(x) for x in tokens] != [caption.caption, caption.draft]
        or np.abs(cells - own).max() > 0.01 * np.abs(own).max()
        for (*tokens, cells), caption, own in zip(results, captions, features, strict=True)
    )
    if unlike > 1:  # One may be a near tie, which rounding decides.
        raise CvlnmError(
            f"The export of {source} gives other features or captions than the model, so it was "
            f"not written. {INSTEAD}"
        )
    with replacing(out) as partial:
        partial.write_bytes(content)


def _unspaced(vocabulary: Vocabulary) -> list[int]:
    """The ids of the words that have no space on either side."""
    words = [] if vocabulary.splitting == "simple" else vocabulary.words
    return vocabulary.encode(filter(is_unspaced, words))


@contextmanager
def _silencing_warnings() -> Iterator[None]:
    """The exporter warns of its own workings, which a user can do nothing about."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _check_target(out: Path) -> None:
    if out.suffix != ".onnx":
        raise CvlnmError(f"{out} does not end in .onnx. Give a name such as captioner.onnx.")
    if out.is_file():
        with suppress(DecodeError):
            if onnx.load(out, load_external_data=False).producer_name == PRODUCER:
                return
    if out.exists():
        raise CvlnmError(f"{out} exists, and is no export of cvlnm's. Give another name.")


def _probes(size: int) -> list[Image.Image]:
    colours = np.random.default_rng(0).integers(256, size=(3, 4, 4, 3), dtype=np.uint8)
    return [Image.fromarray(patches).resize((size, size)) for patches in colours]
