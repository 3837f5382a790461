import pytest
import torch

from cvlnm.data.vocabulary import END
from cvlnm.decoding.ensemble import Ensemble, load_model, save_ensemble
from cvlnm.decoding.explanation import explain
from cvlnm.decoding.passes import describe, search_for
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.errors import CvlnmError
from cvlnm.language.ngrams import NgramIdf
from cvlnm.models.decoder import Images
from cvlnm.models.products import one_pass
from cvlnm.models.recalling_deliberator import SMOOTHING
from cvlnm.settings.decoding import DecodingSettings
from tests.helpers.toys import gradients, in_order, toy_batch, toy_images, toy_model, toy_objective

BEAM = DecodingSettings(beam=3)


def recalling(**switches):
    return toy_model(deliberator={"recalls": True}, **switches).eval()


@torch.no_grad()
def test_the_gate_adds_the_evidence_for_each_word_until_it_is_written():
    model, images, caption = recalling(), toy_images((3,)), torch.tensor([[5, 7, END]])
    deliberator = model.deliberator
    context = model.prepare_deliberation(images, model.prepare_drafting(images), caption)
    logits = []
    for gate in (0, 2):
        deliberator.gate.weight.zero_()
        deliberator.gate.bias.fill_(gate)
        logits.append(in_order(teacher_force(deliberator, context, images.rows(), caption)))
    memory, words = model.caption_memory, len(model.vocabulary)
    usual = torch.stack([(memory.captions == x).any(1).double().mean() for x in range(words)])
    ratios = (memory.recall_words(images, words) + SMOOTHING) / (usual + SMOOTHING)
    expected = 2 * ratios.log().repeat(3, 1)
    assert expected[0, [5, 7]].abs().min() > 0.01
    expected[1:, 5] = expected[2:, 7] = 0
    torch.testing.assert_close(logits[1] - logits[0], expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("members", [1, 2])
def test_a_caption_does_not_depend_on_its_batch(members):
    models = [recalling(seed=seed) for seed in range(members)]
    model, images = Ensemble(models) if members > 1 else models[0], toy_images((3, 1, 4, 2, 2))
    together = describe(model, images, search := search_for(model, BEAM))
    alone = [describe(model, Images(*(x[i : i + 1] for x in images[:3])), search) for i in range(5)]
    assert torch.equal(together.final, torch.cat([x.final for x in alone]))
    torch.testing.assert_close(describe(model, images._replace(fixed=True), search), together)
    lengths = [len(x.final) for x in explain(model, images, together)]
    assert lengths == (together.final > END).sum(1).tolist()


def test_shared_weights_and_scheduled_sampling_give_the_plain_gradient():
    model = recalling()
    batch, objective = toy_batch(model), toy_objective("xe", model, label_smoothing=0.1)
    batch = batch._replace(sampled=torch.ones_like(batch.words, dtype=torch.bool))

    def loss():
        torch.manual_seed(0)
        return objective.finish(objective.forward(model, batch), batch)["loss"]

    plain = gradients(model, loss())
    with one_pass(model, torch.float64):
        shared = loss()
    assert shared.isfinite()
    torch.testing.assert_close(gradients(model, shared), plain)
    assert all(plain[f"deliberator.{x}.weight"].any() for x in ("gate", "recalled_gates"))


def test_a_tuned_model_takes_the_gate_and_keeps_the_shares_of_its_own_captions():
    model, start = recalling(), recalling(seed=1)
    own = model.deliberator.usual_shares.clone()
    model.take_weights(start)
    assert torch.equal(model.deliberator.gate.weight, start.deliberator.gate.weight)
    assert torch.equal(model.deliberator.usual_shares, own)
    assert not torch.equal(start.deliberator.usual_shares, own)


def test_the_memory_of_a_larger_vocabulary_is_refused(tmp_path):
    model = recalling().float()
    model.caption_memory.captions[0, 0] = len(model.vocabulary)
    model.save(tmp_path)
    with pytest.raises(CvlnmError, match="is another model's"):
        load_model(tmp_path)


@pytest.mark.parametrize("members", [1, 2])
def test_a_folder_holds_the_memory_for_both_of_its_models(tmp_path, members):
    model, images = recalling().float(), toy_images((3, 1, 4, 2), dtype=torch.float32)
    model.idf = NgramIdf.among(model.caption_memory.captions, [1] * 20)
    model.xe_model = recalling(seed=1).float()
    model.xe_model.caption_memory = model.caption_memory
    model.save(folder := tmp_path / "one")
    if members > 1:
        save_ensemble(folder := tmp_path / "both", [tmp_path / "one"] * members)
    loaded, consensus = load_model(folder), DecodingSettings(beam=2, consensus=6)
    captions = [describe(x, images, search_for(x, consensus)) for x in (model, loaded)]
    torch.testing.assert_close(*captions)
    next(folder.rglob("caption_memory.safetensors")).unlink()
    with pytest.raises(CvlnmError, match=r"caption_memory\.safetensors is missing"):
        load_model(folder)
