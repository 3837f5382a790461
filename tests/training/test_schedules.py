import pytest
import torch

from cvlnm.data.photos import Photo
from cvlnm.models.batches import PhotoSplit
from cvlnm.settings.training import ScstSettings, XeSettings
from cvlnm.training.schedules import epoch_rate, sampled_share, step_rate
from tests.helpers.toy_training import CPU, make_trainer


def test_with_patience_the_rate_falls_only_after_epochs_without_gain():
    settings = ScstSettings(learning_rate=8, decay=0.5, patience=2, decay_every=1)
    ciders = [1, 2, 2, 3, 1, 2, 3, 1, 4, 4]
    rates = [epoch_rate(settings, ciders[:epoch]) for epoch in range(11)]
    assert rates == [8, 8, 8, 8, 8, 8, 4, 4, 2, 2, 2]


def test_a_cosine_follows_the_warm_up_as_torchs_does():
    settings = XeSettings(learning_rate=3, warm_up=2, schedule="cosine")
    optimiser, expected = torch.optim.SGD([torch.zeros(1)], 3), [1, 2]
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 8)
    for _ in range(8):
        expected += schedule.get_last_lr()
        optimiser.step()
        schedule.step()
    assert [step_rate(settings, step, 10, []) for step in range(1, 11)] == pytest.approx(expected)


def test_the_inverse_root_is_the_transformer_papers():
    settings = XeSettings(learning_rate=4000**-0.5, warm_up=3999, schedule="inverse-root")
    for step in (1, 900, 4000, 4001, 90_000):
        expected = min(step**-0.5, step * 4000**-1.5)
        assert step_rate(settings, step, 10**6, []) == pytest.approx(expected)
    with pytest.raises(ValueError, match="Set warm_up"):
        XeSettings(schedule="inverse-root")


def test_the_sampled_share_rises_to_its_limit():
    shares = [sampled_share(XeSettings(sampling_rise=0.05), e) for e in (0, 4, 5, 14, 50, 99)]
    assert shares == pytest.approx([0, 0, 0.05, 0.1, 0.5, 0.5])
    assert sampled_share(XeSettings(), 99) is sampled_share(ScstSettings(), 99) is None


def test_the_loop_samples_that_share_of_the_words(store, tmp_path):
    trainer = make_trainer(store, epochs=2, sampling_rise=0.4, sampling_every=1)
    forward, masks = trainer.objective.forward, []
    trainer.objective.forward = lambda m, b: masks.append(b.sampled) or forward(m, b)
    trainer.fit("XE", tmp_path, 5)
    first, second = torch.cat(masks).float().chunk(2)
    assert (first.mean(), second.mean()) == (0, pytest.approx(0.4, abs=0.1))


def test_fewer_captions_are_a_seeded_choice_among_more(store):
    photos = [
        Photo(i, "", "train", [""] * 5, [[str(5 * i + n)] for n in range(5)]) for i in range(9)
    ]

    def kept(count, seed=0):
        split = PhotoSplit(photos, "train", store, CPU)
        split.keep_captions(count, seed)
        rows = split.all_rows().tolist()
        assert rows == [int(word) for photo in split.photos for (word,) in photo.tokens]
        return set(rows)

    assert [len(kept(count)) for count in (1, 3, 9)] == [9, 27, 45]
    assert kept(1) < kept(3) == kept(3) != kept(3, seed=1)
