import numpy as np
import pytest
import torch

from cvlnm.data.corpus import target_rows
from cvlnm.data.vocabulary import END, PAD
from cvlnm.decoding.consensus import best_of
from cvlnm.decoding.drawing import draw
from cvlnm.decoding.ensemble import Ensemble
from cvlnm.decoding.passes import describe, search_for
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.cider import CiderD
from cvlnm.evaluation.pairwise_cider import cider_between
from cvlnm.language.ngrams import NgramIdf
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.decoder import Images
from cvlnm.settings.decoding import DecodingSettings, SampleSettings
from tests.helpers.toys import toy_images, toy_model

CONSENSUS = DecodingSettings(beam=2, consensus=19)


def rows_of(captions, max_words=9):
    return torch.from_numpy(target_rows(captions, END, max_words)).long()


def random_captions(count, seed):
    """So few words that n-grams repeat, within a caption too."""
    random = np.random.default_rng(seed)
    return [random.integers(4, 8, random.integers(1, 9)).tolist() for _ in range(count)]


def with_idf(model):
    model.idf = NgramIdf.among(rows_of(random_captions(40, seed=0)), [2] * 20)
    return model


@pytest.mark.parametrize("seed", range(3))
def test_pairs_score_as_the_metric_scores_them(seed):
    captions = random_captions(30, seed)
    rows, metric = rows_of(captions), CiderD([[[*caption, END]] for caption in captions])
    lengths = (rows != PAD).sum(1).numpy()
    expected = np.stack([metric(np.full(30, photo), rows.numpy(), lengths) for photo in range(30)])
    idf = NgramIdf.among(rows, [1] * 30)
    for count in (1, 4, 30):  # The fewer they are, the more of the references' n-grams they lack.
        found = cider_between(rows[:count], rows, idf)
        np.testing.assert_allclose(found, expected.T[:count], atol=1e-4)
    wide = torch.nn.functional.pad(rows, (0, 50_000), value=PAD)
    torch.testing.assert_close(cider_between(wide, wide, idf), found)


def test_an_ngram_counts_once_a_photo():
    idf = NgramIdf.among(rows_of([[4, 4], [4, 5], [4, 6], [5], [7]]), [2, 1, 1, 1])
    weights = idf.of(torch.tensor([END, 4, 5, 6, 99]))
    torch.testing.assert_close(weights, torch.tensor([1, 2, 2, 4, 4.0]).log())


def test_the_caption_between_the_others_wins_unless_it_is_cut_off():
    rows = rows_of([[10, 10], [4, 5, 6], [7, 8, 9], [4, 5, 6, 7, 8, 9]])
    idf = NgramIdf.among(rows_of([[11], [12]]), [1, 1])
    references = rows_of([[4, 5, 6, 11], [7, 8, 9], [4, 5, 6, 7, 8, 9, 10]])
    for count, length, winner in ((4, 9, 3), (4, 6, 2), (2, 2, 1)):
        own = rows[:count, :length]
        values = cider_between(own, references[:, :length], idf).mean(1)
        assert torch.equal(best_of(own, values), own[winner])
        assert torch.equal(best_of(own, values - 100), own[winner])  # A memory's may be below 0.


@pytest.mark.parametrize("temperature", [0.5, 1.0])
@torch.no_grad()
def test_samples_follow_the_tempered_model(temperature, monkeypatch):
    monkeypatch.setattr("cvlnm.decoding.drawing.SAMPLES_AT_ONCE", 4000)
    drafter, images = toy_model(words="abc", sharpen=3).eval().drafter, toy_images((3, 2))
    context = drafter.prepare(images)
    draws = torch.rand(4000, 1, generator=torch.Generator().manual_seed(0))
    settings = SampleSettings(temperature=temperature)
    firsts = draw(drafter, context, images.rows(), draws, settings)[0][..., 0]
    logits = teacher_force(drafter, context, images.rows(), torch.full((2, 1), END)).logits
    shares = torch.stack([own.bincount(minlength=7)[END + 1 :] / 4000 for own in firsts])
    expected = (logits[:, END + 1 :] / temperature).softmax(1)
    torch.testing.assert_close(shares.double(), expected, atol=0.025, rtol=0)


@pytest.mark.parametrize("members", [1, 2])
def test_a_caption_depends_on_neither_its_batch_nor_chance(members):
    models = [with_idf(toy_model(seed=seed)) for seed in range(members)]
    model, images = Ensemble(models) if members > 1 else models[0], toy_images((3, 1, 4, 2, 2))
    search = search_for(model, CONSENSUS)
    together = describe(model, images, search)
    alone = [describe(model, Images(*(x[i : i + 1] for x in images[:3])), search) for i in range(5)]
    torch.testing.assert_close(tuple(together), tuple(map(torch.cat, zip(*alone, strict=True))))
    torch.testing.assert_close(describe(model, images._replace(fixed=True), search), together)
    by_beam = describe(model, images, search_for(model, DecodingSettings(beam=2)))
    assert not torch.equal(together.final, by_beam.final)


@torch.no_grad()
def test_a_deliberator_that_guesses_leaves_a_sure_draft_alone():
    model, images = with_idf(toy_model()), toy_images((3, 1, 4))
    for decoder in (model.drafter, model.deliberator):
        decoder.output.weight.zero_()
        decoder.output.bias.zero_()
    model.drafter.output.bias[[END, 4]] = torch.tensor([40.0, 20.0], dtype=torch.float64)
    by_beam = describe(model, images, search_for(model, DecodingSettings(beam=2)))
    assert not torch.equal(by_beam.final, by_beam.draft)
    agreed = describe(model, images, search_for(model, CONSENSUS))
    assert agreed.final[:, :2].tolist() == agreed.draft[:, :2].tolist() == [[4, END]] * 3


def with_xe_model(seed=0):
    model = with_idf(toy_model(seed=seed))
    model.xe_model = toy_model(seed=seed + 10)
    return model


@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize("word", [4, 5])
@torch.no_grad()
def test_the_xe_model_chooses_among_the_captions_of_the_later_one(word, members):
    models, images = [with_xe_model(seed) for seed in range(members)], toy_images((3, 1, 4))
    for model in models:
        for own, words in ((model, [4, 5]), (model.xe_model, [word, 6])):
            for decoder in (own.drafter, own.deliberator):
                decoder.output.weight.zero_()
                decoder.output.bias.zero_()
                decoder.output.bias[END], decoder.output.bias[words] = 40, 20
        model.xe_model.drafter.output.bias[6] += 1  # Its favourite, which is no candidate.
    model = Ensemble(models) if members > 1 else models[0]
    agreed = describe(model, images, search_for(model, CONSENSUS))
    assert agreed.final[:, :2].tolist() == agreed.draft[:, :2].tolist() == [[word, END]] * 3


def test_a_folder_keeps_the_xe_model(tmp_path):
    model, images = with_xe_model().float(), toy_images((3, 1, 4, 2, 2))
    images = Images(images.objects.float(), images.attributes.float(), images.mask)
    model.save(tmp_path)
    loaded = CaptionModel.load(tmp_path)
    search = search_for(loaded, CONSENSUS)
    agreed = describe(loaded, images, search)
    torch.testing.assert_close(agreed, describe(model, images, search))
    torch.testing.assert_close(describe(loaded, images._replace(fixed=True), search), agreed)
    loaded.xe_model = None
    assert not torch.equal(describe(loaded, images, search).final, agreed.final)


def test_a_folder_keeps_what_consensus_needs(tmp_path):
    model = with_idf(toy_model().float())
    model.save(tmp_path)
    torch.testing.assert_close(CaptionModel.load(tmp_path).idf, model.idf)
    (tmp_path / "rarity.safetensors").unlink()
    with pytest.raises(CvlnmError, match=r"decoding\.consensus needs rarity\.safetensors"):
        search_for(CaptionModel.load(tmp_path), CONSENSUS)
