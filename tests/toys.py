"""Models and data small enough to check exactly."""

import numpy as np
import torch

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import Photo
from cvlnm.data.vocabulary import END, Vocabulary
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Images
from cvlnm.settings.model import ModelSettings
from cvlnm.training.batches import Batch

WORDS = ("a", "dog", "runs", "red", "ball", "on")
FACTS = [
    ("dog", "is a", "pet animal"),
    ("ball", "used for", "dog"),
    ("dog", "capable of", "run"),
    ("red ball", "is a", "ball"),
]
WIDTH = 8
PHOTOS = [
    Photo(i, f"{i}.jpg", "train", captions, [caption.split() for caption in captions])
    for i, captions in enumerate(
        [
            ["a dog runs", "a red dog runs on a ball"],
            ["ball", "a red ball on grass", "a ball"],
            ["a dog on a"],
        ]
    )
]


def toy_model(deliberate=True, words=WORDS, max_words=5, seed=0, sharpen=1.7, **cvlnm):
    """Every width differs, so that swapped inputs show. `sharpen` makes captions vary."""
    widths = {
        "module_width": 5,
        "hidden_width": 7,
        "embedding_width": 3,
        "attention_width": 4,
        "controller_width": 6,
        "memory_width": 9,
        "relation_heads": 2,
        "controller_heads": 3,
    }
    settings = ModelSettings(
        deliberate=deliberate,
        cvlnm=widths | cvlnm,
        deliberator={"width": 10, "heads": 2, "dropout": 0.15},
    )
    torch.manual_seed(seed)
    facts = FACTS if settings.cvlnm.memory else []
    model = CaptionModel(settings, Vocabulary(words), facts, WIDTH, max_words, {"kind": "toy"})
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.dim() == 2 and "embedding" not in name:
                weight *= sharpen
            elif name.endswith("bias"):
                weight.normal_(std=0.2)
    return model.double()


def toy_images(counts=(3, 1, 4), seed=0, dtype=torch.float64):
    """The padding is noise, so that a missing mask shows."""
    generator = torch.Generator().manual_seed(seed)
    features = torch.randn(2, len(counts), max(counts), WIDTH, generator=generator).to(dtype)
    return Images(*features, torch.arange(max(counts)) < torch.tensor(counts)[:, None])


def toy_batch(model, dtype=torch.float64):
    captions = [model.vocabulary.encode(c) for photo in PHOTOS for c in photo.tokens]
    words = torch.from_numpy(target_rows(captions, END, model.max_words)).long()
    image = torch.tensor([photo.id for photo in PHOTOS for _ in photo.tokens])
    return Batch(np.arange(len(PHOTOS)), toy_images(dtype=dtype), image, words, (3 * words + 1) % 4)


def gradients(model, loss):
    names, weights = zip(*model.named_parameters(), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, weights), strict=True))
