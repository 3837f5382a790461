"""Models and data small enough to check exactly."""

import numpy as np
import torch

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import Photo
from cvlnm.data.vocabulary import END, PAD, Vocabulary
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.models.batches import Batch, stack_padded
from cvlnm.models.caption_memory import CaptionMemory
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Images
from cvlnm.settings.model import ModelSettings
from cvlnm.settings.training import ScstSettings, XeSettings
from cvlnm.training.objectives import CrossEntropy, SelfCritical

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


SIZES = {  # Every width differs, so that swapped inputs show.
    "cvlnm": {
        "module_width": 5,
        "hidden_width": 7,
        "embedding_width": 3,
        "attention_width": 4,
        "controller_width": 6,
        "memory_width": 9,
        "relation_heads": 2,
        "controller_heads": 3,
    },
    "att2in": {"width": 7, "attention_width": 4},
    "updown": {"width": 7, "region_width": 5, "attention_width": 4},
    "aoanet": {"width": 12, "heads": 3, "layers": 2},
    "transformer": {
        "width": 12,
        "heads": 3,
        "feed_forward_width": 7,
        "encoder_layers": 2,
        "decoder_layers": 2,
    },
}


def toy_model(
    deliberate=True,
    drafter="cvlnm",
    words=WORDS,
    max_words=5,
    seed=0,
    sharpen=1.7,
    deliberator=(),
    feature_deviation=None,
    **switches,
):
    """`sharpen` makes captions vary."""
    settings = ModelSettings(
        drafter=drafter,
        deliberate=deliberate,
        feature_deviation=feature_deviation,
        deliberator={"width": 10, "heads": 2, "dropout": 0.15} | dict(deliberator),
        **{drafter: SIZES[drafter] | switches},
    )
    torch.manual_seed(seed)
    facts = FACTS if settings.has_memory else []
    model = CaptionModel(settings, Vocabulary(words), facts, WIDTH, max_words, {"kind": "toy"})
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.dim() == 2 and "embedding" not in name:
                weight *= sharpen
            elif name.endswith("bias"):
                weight.normal_(std=0.2)
    if settings.recalls:
        model.caption_memory = toy_memory(len(model.vocabulary))
        model.deliberator.measure(model.caption_memory.captions)
        torch.nn.init.normal_(model.deliberator.gate.weight)
    return model.double()


def toy_memory(words):
    """Twenty photos with one caption of two random words each."""
    keys = torch.nn.functional.normalize(torch.randn(20, WIDTH))
    whole, counts = torch.zeros(0).long(), torch.ones(20).long()
    captions = torch.randint(END + 1, words, (20, 2))
    return CaptionMemory(whole, torch.zeros(1, WIDTH), torch.eye(WIDTH), keys, counts, captions)


def toy_images(counts=(3, 1, 4), seed=0, dtype=torch.float64):
    """The padding is noise, so that a missing mask shows."""
    generator = torch.Generator().manual_seed(seed)
    features = torch.randn(2, len(counts), max(counts), WIDTH, generator=generator).to(dtype)
    return Images(*features, torch.arange(max(counts)) < torch.tensor(counts)[:, None])


def toy_batch(model, dtype=torch.float64, fixed=False):
    """The photos have two, three and one captions."""
    encoded = ([model.vocabulary.encode(c) for c in photo.tokens] for photo in PHOTOS)
    rows = stack_padded(
        [target_rows(captions, END, model.max_words) for captions in encoded], 3, PAD
    )
    words = torch.from_numpy(rows).flatten(0, 1).long()
    images = toy_images(dtype=dtype)._replace(fixed=fixed)
    return Batch(np.arange(len(PHOTOS)), images, words, (3 * words + 1) % 4)


def toy_objective(stage, model, **settings):
    if stage == "xe":
        return CrossEntropy(XeSettings(**settings))
    reward = TokenScorer(PHOTOS, model.vocabulary, count_end=True)
    usual_modules = torch.arange(len(model.vocabulary), device=model.drafter.output.bias.device) % 4
    return SelfCritical(ScstSettings(**settings), reward, usual_modules)


def in_order(predicted):
    """The logits of the tokens, caption by caption."""
    order = (1000 * predicted.caption + predicted.position).argsort()
    return predicted.logits[order[predicted.present[order]]]


def gradients(model, loss):
    names, weights = zip(*(x for x in model.named_parameters() if x[1].requires_grad), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, weights), strict=True))
