"""A task that a toy model learns in seconds."""

import torch

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import Photo, all_captions
from cvlnm.data.vocabulary import END
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.models.batches import PhotoSplit, Targets
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.training import ScstSettings, XeSettings
from cvlnm.training.loop import Trainer
from cvlnm.training.objectives import CrossEntropy, DeliberatorCrossEntropy, SelfCritical
from tests.helpers.toys import toy_model

CAPTIONS = ["a dog runs", "a red ball", "dog on a ball"]
PHOTOS = [
    Photo(i, "", "train" if i < 9 else "val", [], [CAPTIONS[i % 3].split()] * (1 + i % 2))
    for i in range(15)
]


CPU = Hardware(torch.device("cpu"), torch.float32)


PERFECT_CIDER = (7.5 + 7.5 + 10) / 3  # Three words have no 4-gram.


MODERN = {
    "schedule": "cosine",
    "warm_up": 2,
    "weight_decay": 0.1,
    "clip_norm": 0.3,
    "micro_batches": 2,
    "part_rates": {"drafter.output": 0.05, "drafter.embedding": 0},
    "average_over": 1,
    "keep": "last",
}


def make_trainer(store, stage="xe", model=None, hardware=CPU, **settings):
    model = model or toy_model(sharpen=1, dropout=0.1).float()
    train, val = (PhotoSplit(PHOTOS, name, store, hardware) for name in ("train", "val"))
    captions = [model.vocabulary.encode(caption) for caption in all_captions(PHOTOS)]
    words = torch.from_numpy(target_rows(captions, END, model.max_words))
    settings = {"epochs": 3, "batch_images": 4, "learning_rate": 0.02, "decay_every": 2} | settings
    if stage == "xe":
        objective = CrossEntropy(XeSettings(**settings))
    elif stage == "deliberator":
        model.add_deliberator(model.settings.deliberator, words)
        model.drafter.requires_grad_(False)
        objective = DeliberatorCrossEntropy(XeSettings(**settings))
    else:
        reward = TokenScorer(train.photos, model.vocabulary, count_end=True).as_reward(hardware)
        modules = torch.arange(len(model.vocabulary), device=hardware.device) % 4
        objective = SelfCritical(ScstSettings(**settings), reward, modules)
    targets = Targets(words, words % 4)
    return Trainer(model, objective, objective.settings, train, val, targets, 0)


class Killed(Exception):
    pass


def interfere(trainer, step, action):
    finish, calls = trainer.objective.finish, iter(range(1, 999))

    def interfering(*arguments):
        terms = finish(*arguments)
        return action(terms) if next(calls) == step else terms

    trainer.objective.finish = interfering
    return trainer


def kill(_):
    raise Killed
