"""The standard work: the papers' widths, captions like COCO's, and 36 regions of 2,048 features."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import Photo, all_captions
from cvlnm.data.text import tokenize
from cvlnm.data.vocabulary import END, PAD, Vocabulary
from cvlnm.files.text import read_json
from cvlnm.models.batches import Batch
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Images
from cvlnm.models.memory import Fact
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.model import ModelSettings

IMAGES, CAPTIONS, MAX_WORDS = 10, 5, 16
REGIONS, FEATURE_WIDTH = 36, 2048
WORDS, TRIPLETS, TERMS, PREDICATES = 10_370, 10_000, 4000, 20
GENERATED_PHOTOS = 5000

TOY_PHOTOS, TOY_WIDTH, TOY_WORDS, TOY_TRIPLETS = 100, 16, 100, 10
TOY_MODELS = {
    "cvlnm": {
        f"{part}_width": TOY_WIDTH
        for part in ("module", "hidden", "embedding", "attention", "controller", "memory")
    },
    "att2in": dict.fromkeys(("width", "attention_width"), TOY_WIDTH),
    "updown": dict.fromkeys(("width", "region_width", "attention_width"), TOY_WIDTH),
    "aoanet": {"width": TOY_WIDTH},
    "transformer": dict.fromkeys(("width", "feed_forward_width"), TOY_WIDTH),
    "deliberator": {"width": TOY_WIDTH},
}


@dataclass
class Work:
    drafter: str
    captions_file: Path | None
    """COCO's annotations. Without them, captions are generated."""
    hardware: Hardware
    images: int = IMAGES
    """The number of images in a training step."""
    toy: bool = False
    """A toy has thin layers, and only shows that the code runs."""

    @property
    def feature_width(self) -> int:
        return TOY_WIDTH if self.toy else FEATURE_WIDTH

    @cached_property
    def photos(self) -> list[Photo]:
        count, file = TOY_PHOTOS if self.toy else GENERATED_PHOTOS, self.captions_file
        captions = read_captions(file) if file else generate_captions(count)
        return [
            Photo(place, "", "train", texts, [tokenize(text) for text in texts])
            for place, texts in enumerate(captions)
        ]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        counts = Counter(word for caption in all_captions(self.photos) for word in caption)
        words = [*(word for word, _ in counts.most_common()), *(f"#{i}" for i in range(WORDS))]
        return Vocabulary(words[: (TOY_WORDS if self.toy else WORDS) - END - 1])

    @cached_property
    def targets(self) -> Tensor:
        """The target tokens: [photos, captions, length]."""
        encoded = [self.vocabulary.encode(caption) for caption in all_captions(self.photos)]
        return torch.from_numpy(target_rows(encoded, END, MAX_WORDS)).unflatten(0, (-1, CAPTIONS))

    def model(self) -> CaptionModel:
        """Build the model. Only `cvlnm` gets a deliberator, since the peer's drafters have none."""
        chosen = {"drafter": self.drafter, "deliberate": self.drafter == "cvlnm"}
        settings = ModelSettings.model_validate(chosen | (TOY_MODELS if self.toy else {}))
        torch.manual_seed(0)
        facts = self._facts() if settings.has_memory else []
        model = CaptionModel(settings, self.vocabulary, facts, self.feature_width, MAX_WORDS, {})
        model.start_from_frequencies(self.targets)
        return model.to(self.hardware.device)

    def batch(self, number: int, images: int | None = None) -> Batch:
        """Return a batch with captions padded to the greatest length, so all have one shape."""
        images = images or self.images
        photos = (number * images + np.arange(images)) % len(self.photos)
        generator, device = torch.Generator().manual_seed(number), self.hardware.device
        features = torch.rand(2, images, REGIONS, self.feature_width, generator=generator)
        mask = torch.ones(images, REGIONS, dtype=torch.bool, device=device)
        words = self.targets[photos].flatten(0, 1).to(device, torch.long)
        regions = Images(*features.to(device), mask, self.hardware.fixed_shapes)
        return Batch(photos, regions, words, words % 4)

    def _facts(self) -> list[Fact]:
        random, words = np.random.default_rng(0), self.vocabulary.words[:TERMS]
        count = TOY_TRIPLETS if self.toy else TRIPLETS
        roles = (random.choice(terms, count) for terms in (words, words[:PREDICATES], words))
        return list(zip(*(role.tolist() for role in roles), strict=True))


def read_captions(file: Path) -> list[list[str]]:
    captions = defaultdict(list)
    for annotation in read_json(file)["annotations"]:
        captions[annotation["image_id"]].append(annotation["caption"])
    full = [texts[:CAPTIONS] for texts in captions.values() if len(texts) >= CAPTIONS]
    return [full[i] for i in np.random.default_rng(0).permutation(len(full))]


def generate_captions(photos: int) -> list[list[str]]:
    """Generate captions with COCO's length of 10.5 ± 2.3 words. The words follow Zipf's law."""
    random = np.random.default_rng(0)
    lengths = 8 + random.negative_binomial(2, 0.45, photos * CAPTIONS)
    frequencies = np.arange(1, WORDS - END) ** -1.2
    words = random.choice(len(frequencies), lengths.sum(), p=frequencies / frequencies.sum())
    texts = (" ".join(f"w{x}" for x in own) for own in np.split(words, lengths.cumsum()[:-1]))
    return list(map(list, batched(texts, CAPTIONS)))


def end_positions(batch: Batch) -> Tensor:
    """Return each reference's end position [images, captions]. A cut one ends past the limit."""
    return ((batch.words != PAD) & (batch.words != END)).sum(1).view(-1, CAPTIONS)
