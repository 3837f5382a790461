import pytest
import torch

from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import greedy
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.models.caption_model import CaptionModel
from tests.helpers.toys import toy_images, toy_model


@pytest.mark.parametrize("variant", [{}, {"deliberate": False, "memory": False}])
def test_a_moved_folder_gives_the_same_captions(tmp_path, variant):
    model, images = toy_model(**variant).float(), toy_images(dtype=torch.float32)
    model.save(tmp_path / "here")
    loaded = CaptionModel.load((tmp_path / "here").rename(tmp_path / "over there"))
    torch.testing.assert_close(describe(loaded, images, greedy), describe(model, images, greedy))
    assert (loaded.vocabulary.words, loaded.facts) == (model.vocabulary.words, model.facts)


def test_a_newer_format_is_refused(tmp_path):
    toy_model().save(tmp_path)
    write_json(tmp_path / "model.json", read_json(tmp_path / "model.json") | {"format": 3})
    with pytest.raises(CvlnmError, match=r"model\.json has format 3.*version of cvlnm"):
        CaptionModel.load(tmp_path)


def test_features_of_another_extractor_are_refused(tmp_path):
    with pytest.raises(CvlnmError, match="another extractor"):
        toy_model().check_features({"kind": "other"}, tmp_path, "Copy it again.")
