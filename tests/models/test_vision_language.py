"""A pretrained captioner, taken apart into an extractor and a drafter, against transformers."""

import numpy as np
import pytest
import torch
from PIL import Image

from cvlnm import Captioner, CvlnmError
from cvlnm.data.chat import LONGEST_ANSWER, chat_of, conversation, load_processor
from cvlnm.data.subwords import pretrained_tokenizer
from cvlnm.data.vocabulary import END, Subwords
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Images
from cvlnm.models.pretrained import load_pretrained
from cvlnm.models.vision_language import language_half
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.model import ModelSettings
from cvlnm.settings.vision import GridSettings
from cvlnm.vision.grid import GridExtractor, store_backbone
from cvlnm.vision.towers import load_captioner
from tests.helpers.captioners import FAMILIES, save_captioner
from tests.helpers.grid_models import STORED

PROMPT, CAPTION = "Say what it is.", "A red ball, on grass."
PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8))


@pytest.fixture(scope="module", params=FAMILIES)
def source(request, tmp_path_factory):
    return save_captioner(tmp_path_factory.mktemp(request.param), request.param)


@torch.no_grad()
def test_the_stored_halves_give_the_logits_of_the_whole(source, tmp_path):
    whole, processor = load_captioner(source), load_processor(source)
    chat, inputs = chat_of(processor, PROMPT), conversation(processor, PHOTO, PROMPT, CAPTION)
    pieces = Subwords(pretrained_tokenizer(source), "toy")
    ids = pieces.encode_text(CAPTION)
    assert [pieces.pieces[x - END - 1] for x in ids] == inputs["input_ids"][0].tolist()[
        chat.length :
    ][: len(ids)]
    expected = whole(**inputs).logits[0, chat.length - 1 :][: len(ids) + 1, : len(pieces.pieces)]

    store_backbone(GridSettings(backbone="toy", connector=True), source, tmp_path / "tower")
    tower = GridExtractor.load(tmp_path / "tower", Hardware(torch.device("cpu"), torch.float32))
    ((_, regions),) = tower([(0, PHOTO)])
    assert len(regions.columns["boxes"]) == chat.regions
    language_half(whole, processor, PROMPT)[0].save_pretrained(tmp_path / "half")
    settings = ModelSettings(drafter="language-model", language_model={"join": "chat"})
    CaptionModel(settings, pieces, [], 16, 40, {}, None, load_pretrained(tmp_path / "half")).save(
        tmp_path / "model"
    )
    drafter = CaptionModel.load(tmp_path / "model").drafter

    # Fixed shapes pad the regions.
    padded = torch.nn.functional.pad(
        torch.from_numpy(regions.columns["object"]).float(), (0, 0, 0, 3)
    )[None]
    images = Images(padded, padded, padded.any(2))
    ours = teacher_force(
        drafter, drafter.prepare(images), images.rows(), torch.tensor([[*ids, END]])
    )
    logits = ours.logits[:, END + 1 :].clone()
    logits[:, chat.end] = ours.logits[:, END]
    torch.testing.assert_close(logits.log_softmax(1), expected.log_softmax(1), atol=0.02, rtol=0)


def test_an_untuned_captioner_writes_what_transformers_generates(source):
    whole, processor = load_captioner(source), load_processor(source)
    chat = chat_of(processor, PROMPT)
    ids = whole.generate(
        **conversation(processor, PHOTO, PROMPT),
        max_new_tokens=LONGEST_ANSWER,
        eos_token_id=chat.end,
        suppress_tokens=list(range(len(processor.tokenizer), 320)),
    )[0, chat.length :]
    expected = Subwords(pretrained_tokenizer(source), "toy").decode((ids + END + 1).tolist())
    result = Captioner.load(source, prompt=PROMPT, precision="fp32").caption(PHOTO, confidence=True)
    assert len(expected) > 10 and result.caption[:20] == expected[:20]
    assert result.confidence > 0
    assert Captioner.load(source, precision="fp32").caption(PHOTO).caption != result.caption


def test_one_that_computes_otherwise_is_refused(tmp_path):
    folder = save_captioner(
        tmp_path, "llava", model_type="gemma3_text", use_bidirectional_attention=True
    )
    with pytest.raises(CvlnmError, match="would not compute as transformers does"):
        Captioner.load(folder)


def test_a_trained_model_takes_no_prompt():
    with pytest.raises(CvlnmError, match="takes no prompt"):
        Captioner.load(STORED / "format-1/timm", prompt="What?")
