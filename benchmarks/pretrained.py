"""A pretrained captioner's captioning and tuning: ours, and plain transformers' with peft."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import typer
from peft import LoraConfig, get_peft_model
from PIL import Image

from benchmarks.timing import seconds_of
from cvlnm import Captioner
from cvlnm.data.chat import LONGEST_ANSWER, load_processor
from cvlnm.data.corpus import target_rows
from cvlnm.data.images import read_image
from cvlnm.data.vocabulary import END, Subwords
from cvlnm.evaluation.reference_files import ReferenceSet
from cvlnm.models.batches import Batch, as_images, pad_regions
from cvlnm.models.language_model import LanguageModel
from cvlnm.opening import Opened, open_model
from cvlnm.runtime.allocator import keep_freed_memory
from cvlnm.settings.training import XeSettings
from cvlnm.settings.transformers import LanguageModelSettings
from cvlnm.training.learner import Learner
from cvlnm.training.objectives import CrossEntropy
from cvlnm.vision.towers import load_captioner

BATCH, EPOCHS, RANK, RATE = 8, 2, 16, 2e-4
PROMPT = LanguageModelSettings().prompt

type Photos = Sequence[Image.Image]
type Texts = Sequence[Sequence[str]]


def main(
    captioner: Path, captions: Path, images: Path, photos: int = BATCH, rounds: int = 3
) -> None:
    """CAPTIONER is a downloaded model's folder. CAPTIONS has five captions of each of IMAGES."""
    names, texts = zip(*list(ReferenceSet.read(captions).texts.items())[:photos], strict=True)
    pictures = [read_image(images / str(name)) for name in names]
    opened = open_model(captioner, None, "auto", "auto", allow_code=False)
    plain = Plain(captioner, opened.hardware.device, opened.hardware.dtype)
    print(f"Seconds a photo in {opened.hardware.dtype}: ours, plain, and the ratio")
    report("Captioning", Captioner(*opened).caption, plain.caption, pictures, rounds)
    learner = learner_of(opened)
    plain.add_lora()
    for count in (1, 5):
        some = [own[:count] for own in texts]
        ours, theirs = partial(train, opened, learner, some), partial(plain.train, some)
        report(f"{EPOCHS} epochs of {count} captions a photo", ours, theirs, pictures, rounds)


def report(
    work: str,
    ours: Callable[[Photos], Any],
    plain: Callable[[Photos], Any],
    photos: Photos,
    rounds: int,
) -> None:
    """Time both sides in turns, after a warm-up on one photo, and print their medians."""
    turns = [
        [seconds_of(partial(side, some))[0] / len(photos) for side in (ours, plain)]
        for some in (photos[:1], *[photos] * rounds)
    ]
    own, other = map(median, zip(*turns[1:], strict=True))
    print(f"{work}: {own:.2f}, {other:.2f}, {other / own:.1f}", flush=True)


def learner_of(opened: Opened) -> Learner:
    model: Any = opened.model
    assert isinstance(model.drafter, LanguageModel)
    model.drafter.layers.add_lora(RANK, 2 * RANK)
    return Learner(model.train(), CrossEntropy(XeSettings()), opened.hardware)


def train(opened: Opened, learner: Learner, texts: Texts, photos: Photos) -> None:
    """Extract each photo once, as the workflow does. A step takes all of a photo's captions."""
    pieces, hardware = opened.model.vocabulary, opened.hardware
    assert isinstance(pieces, Subwords)
    regions = [each.columns["object"] for _, each in opened.extractor(enumerate(photos))]
    for places in list(batched(range(len(photos)), BATCH)) * EPOCHS:
        images = as_images(pad_regions([[regions[i] for i in places]] * 2), hardware)
        encoded = [pieces.encode_text(text) for i in places for text in texts[i]]
        rows = target_rows(encoded, END, max(map(len, encoded)))
        words = torch.from_numpy(rows).to(hardware.device, torch.long)
        learner.step(Batch(np.array(places), images, words, torch.zeros_like(words)), RATE)


class Plain:
    """The way that the manuals of transformers and peft show, with one tile for each photo."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.network = load_captioner(folder).to(device, dtype)
        self.processor = load_processor(folder)
        tokenizer = self.processor.tokenizer
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    def caption(self, photos: Photos) -> list[str]:
        inputs = self._inputs([[self._question(photo)] for photo in photos], asks=True)
        written = self.network.generate(**inputs, max_new_tokens=LONGEST_ANSWER, do_sample=False)
        return self.processor.batch_decode(written[:, inputs["input_ids"].shape[1] :])

    def add_lora(self) -> None:
        own = set(self.network.base_model.get_decoder().modules())
        layers = self.network.named_modules()
        names = [name for name, x in layers if x in own and isinstance(x, torch.nn.Linear)]
        config = LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules=names)
        self.network = get_peft_model(self.network, config).train()
        trained = [weight for weight in self.network.parameters() if weight.requires_grad]
        self.optimiser = torch.optim.AdamW(trained, RATE)

    def train(self, texts: Texts, photos: Photos) -> None:
        """Each pair of a photo and a caption is one example."""
        chats = [
            [self._question(x), {"role": "assistant", "content": [{"type": "text", "text": text}]}]
            for x, own in zip(photos, texts, strict=False)
            for text in own
        ]
        for some in list(batched(chats, BATCH)) * EPOCHS:
            inputs = self._inputs(list(some), asks=False)
            ids = inputs["input_ids"]
            unlearnt = (inputs["attention_mask"] == 0) | (ids == self.processor.image_token_id)
            self.network(**inputs, labels=ids.masked_fill(unlearnt, -100)).loss.backward()
            self.optimiser.step()
            self.optimiser.zero_grad()

    def _question(self, photo: Image.Image) -> dict[str, Any]:
        parts = [{"type": "image", "image": photo}, {"type": "text", "text": PROMPT}]
        return {"role": "user", "content": parts}

    def _inputs(self, chats: list[Any], asks: bool) -> Any:
        inputs = self.processor.apply_chat_template(
            chats,
            add_generation_prompt=asks,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True},
        )
        return inputs.to(self.network.device, self.network.dtype)


if __name__ == "__main__":
    keep_freed_memory()
    typer.run(main)
