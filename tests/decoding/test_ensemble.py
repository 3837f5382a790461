from functools import partial

import pytest
import torch

from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.ensemble import Ensemble, load_model, save_ensemble
from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import greedy
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.settings.decoding import DecodingSettings
from tests.helpers.toys import in_order, toy_batch, toy_images, toy_model
from transcription import decoding
from transcription.decoding import PlainMean

BEAM = partial(beam_search, settings=DecodingSettings(beam=3))


@pytest.fixture
def members():
    recurrent = [toy_model(drafter=name, seed=n) for n, name in enumerate(["cvlnm", "aoanet"])]
    return [*recurrent, toy_model(drafter="transformer", encoder_layers=0)]


@torch.no_grad()
def test_both_passes_search_the_mean_probabilities_and_revise_the_joint_draft(members):
    images = toy_images((3, 1, 4, 2, 4, 3))
    drafters = [decoding.drafter_of(model, images, 3, training=False) for model in members]
    draft = decoding.beam_search(PlainMean(drafters), 5, 3)
    revisers = [
        decoding.deliberator_of(*pair, draft) for pair in zip(members, drafters, strict=True)
    ]
    captions = describe(Ensemble(members), images, BEAM)
    assert torch.equal(captions.draft, draft)
    assert torch.equal(captions.final, decoding.beam_search(PlainMean(revisers), 5, 3))
    assert not torch.equal(captions.draft, describe(members[0], images, BEAM).draft)


def test_its_logits_are_those_of_the_mean(members):
    batch = toy_batch(members[0])

    def probabilities(model):
        context = model.eval().prepare_drafting(batch.images)
        return in_order(teacher_force(model.drafter, context, batch.rows(), batch.words)).softmax(1)

    torch.testing.assert_close(
        probabilities(Ensemble(members)), sum(map(probabilities, members)) / 3
    )


def test_its_folder_holds_all_members(members, tmp_path):
    folders = [tmp_path / name for name in "abc"]
    for model, folder in zip(members, folders, strict=True):
        model.float().save(folder)
    save_ensemble(tmp_path / "all", folders)
    images = toy_images(dtype=torch.float32)
    loaded, made = (
        describe(m, images, greedy) for m in (load_model(tmp_path / "all"), Ensemble(members))
    )
    assert torch.equal(loaded.final, made.final)


@torch.no_grad()
def test_a_deliberator_can_decode_together_with_its_drafter():
    model, images = toy_model(deliberator={"with_drafter": True}), toy_images((3, 1, 4, 2, 4, 3))
    captions, alone = (describe(m, images, BEAM) for m in (model, toy_model()))
    assert torch.equal(captions.draft, alone.draft)
    assert not torch.equal(captions.final, alone.final)
