import pytest
import torch

from cvlnm.data.vocabulary import END
from cvlnm.decoding.sampling import greedy
from cvlnm.decoding.whole_split import describe_all, module_weights
from tests.helpers.toy_training import make_trainer
from tests.helpers.toys import toy_model
from transcription import decoding


def test_each_word_of_a_draft_has_the_weights_that_it_was_written_with(store):
    model = toy_model(False).float()
    split = make_trainer(store, model=model).val
    drafts = describe_all(model, split, range(6), greedy).draft
    (images,) = split.images([range(6)])
    _, logits = decoding.follow(decoding.drafter_of(model, images, 1, training=False), drafts)
    expected = [own[draft > END].softmax(1) for own, draft in zip(logits, drafts, strict=True)]
    torch.testing.assert_close(module_weights(model, split, drafts), expected)


@pytest.mark.parametrize("switches", [{"drafter": "updown"}, {"fusion": "ones"}])
def test_a_model_without_a_controller_has_none(store, switches):
    model = toy_model(False, **switches).float()
    assert module_weights(model, make_trainer(store).val, torch.full((6, 5), END + 1)) == []
