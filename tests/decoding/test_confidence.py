import pytest
import torch

from cvlnm.data.vocabulary import END
from cvlnm.decoding.confidence import confidence
from cvlnm.models.decoder import Images
from tests.decoding.test_consensus import rows_of
from tests.helpers.toys import toy_images, toy_model


@torch.no_grad()
def test_it_is_the_share_of_samples_that_agree_with_the_caption():
    model, images = toy_model(), toy_images((3, 1, 4))
    model.drafter.output.weight.zero_()
    model.drafter.output.bias.zero_()
    model.drafter.output.bias[[END, 5, 6]] = torch.tensor([40, 21.1, 20], dtype=torch.float64)
    captions = rows_of([[5], [6], [7]], model.max_words)[:, : model.max_words]
    likely, unlikely, never = confidence(model, images, captions)
    assert likely / (likely + unlikely) == pytest.approx(0.75, abs=0.15)
    assert never == 0


def test_it_does_not_depend_on_the_batch():
    model, images = toy_model(), toy_images((3, 1, 4))
    captions = rows_of([[5, 6], [6], [7, 5, 5]], model.max_words)[:, : model.max_words]
    alone = [Images(*(x[n : n + 1] for x in images[:3])) for n in range(3)]
    expected = [confidence(model, x, own[None])[0] for x, own in zip(alone, captions, strict=True)]
    assert confidence(model, images, captions) == expected
    assert all(expected)
