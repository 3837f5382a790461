"""The deliberator's own stage of training, and the weights of its references."""

from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from cvlnm.data.vocabulary import END, PAD
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.evaluation.cider import CiderD
from cvlnm.language.ngrams import NgramIdf
from cvlnm.settings.training import XeSettings
from cvlnm.training.losses.deliberation import LEAST_AGREEMENT, agreement_weights, of_references
from tests.toy_training import PERFECT_CIDER, Killed, interfere, kill, make_trainer
from tests.toys import toy_batch, toy_model

REFERENCES = [
    [[4, 5, 6, END], [4, 5, 7, END], [8, 9, END]],
    [[6, 9, END], [7, END]],
    [[8, 4, 6, END]],
]


def padded(references):
    rows = [[*x, *[PAD] * (4 - len(x))] for own in references for x in [*own, [], []][:3]]
    return torch.tensor(rows).view(len(references), 3, 4)


def idf_of(words):
    return NgramIdf.among(words.flatten(0, 1), [words.shape[1]] * len(words))


@pytest.mark.parametrize("power", [0.5, 2, 500])
def test_a_reference_counts_by_its_cider_against_the_others(power):
    words = padded(REFERENCES)
    weights = agreement_weights(words, idf_of(words), power)
    cider, first = CiderD(REFERENCES), words[0].numpy()
    # Against all three, a caption's own share is what it scores if the others share nothing.
    against_all = 3 * cider(np.zeros(3, int), first, (first != PAD).sum(1))
    against_others = torch.tensor(against_all - [10, 10, 7.5])
    expected = 3 * (power * (against_others + LEAST_AGREEMENT).log()).softmax(0)
    torch.testing.assert_close(weights[0].double(), expected, rtol=1e-3, atol=1e-5)
    assert weights[0, 2] < 0.2 < 1 < weights[0, 0]
    assert weights[1:].tolist() == [[1, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("fixed", [False, True])
def test_the_loss_is_the_weighted_mean_over_tokens(fixed):
    model = toy_model(deliberate=False).eval()
    batch = toy_batch(model, fixed=fixed)
    words = batch.words.unflatten(0, (3, 3))
    context = model.drafter.prepare(batch.images)
    predicted = teacher_force(model.drafter, context, batch.rows(), batch.words)
    weights, total = agreement_weights(words, idf_of(words), 1).flatten(), 0
    for row, (weight, caption) in enumerate(zip(weights, batch.words, strict=True)):
        logits = predicted.logits[(predicted.caption == row) & predicted.present]
        total += weight * F.cross_entropy(logits, caption[caption != PAD], reduction="sum")
    loss = partial(of_references, predicted, batch, idf=idf_of(words))
    assert loss(XeSettings(agreement=1)).item() == pytest.approx(
        total.item() / (batch.words != PAD).sum().item()
    )
    assert loss(XeSettings(agreement=1)).item() != pytest.approx(loss(XeSettings()).item())


def test_it_learns_on_a_drafter_that_stays_as_it_is(store, tmp_path):
    model = toy_model(False, "updown", sharpen=1, dropout=0.1).float()
    settings = {"epochs": 25, "batch_images": 3, "decay": 1}
    make_trainer(store, model=model, **settings).fit("XE", tmp_path / "drafter", 5)
    before = deepcopy(model.drafter.state_dict())
    trainer = make_trainer(store, "deliberator", model, **settings, average_over=1)
    scores = trainer.fit("Deliberator", tmp_path / "deliberator", 5)["validation"]
    torch.testing.assert_close(model.drafter.state_dict(), before, rtol=0, atol=0)
    assert scores[0]["CIDEr"] < max(x["CIDEr"] for x in scores) == pytest.approx(PERFECT_CIDER)


def test_an_interrupted_run_ends_alike(store, tmp_path):
    def trainer():
        model = toy_model(deliberate=False, sharpen=1).float()
        return make_trainer(store, "deliberator", model, drafts="sampled", agreement=1)

    expected = trainer().fit("Deliberator", tmp_path / "straight", 0)
    with pytest.raises(Killed):
        interfere(trainer(), 5, kill).fit("Deliberator", tmp_path / "run", 0)
    assert trainer().fit("Deliberator", tmp_path / "run", 0) == expected
