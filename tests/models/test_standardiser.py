import pytest
import torch

from cvlnm.decoding.ensemble import Ensemble
from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import greedy
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.standardiser import Standardiser
from tests.helpers.toys import WIDTH, toy_images, toy_model

COUNTS = (3, 2, 4, 4, 2, 3)


def shifted(images):
    return images._replace(objects=images.objects * 4 + 7, attributes=images.attributes / 2 - 1)


def measured(*batches, class_token=False):
    standardiser = Standardiser(WIDTH, 0.5).double()
    standardiser.measure(batches, class_token)
    return standardiser


@pytest.mark.parametrize("class_token", [False, True])
@pytest.mark.parametrize("name", ["objects", "attributes"])
def test_each_kind_of_region_gets_a_mean_of_0_and_the_wanted_deviation(name, class_token):
    batches = [shifted(toy_images(COUNTS, seed)) for seed in range(2)]
    standardiser = measured(*batches, class_token=class_token)
    features = torch.cat([getattr(standardiser(images), name) for images in batches])
    photos = [x[:count] for x, count in zip(features, COUNTS * 2, strict=True)]
    for kind in [slice(-1), slice(-1, None)] if class_token else [slice(None)]:
        deviation, mean = torch.std_mean(torch.cat([x[kind] for x in photos]), 0, correction=0)
        assert mean.tolist() == pytest.approx([0] * WIDTH, abs=1e-9)
        assert deviation.tolist() == pytest.approx([0.5] * WIDTH)
    assert not features[1, 2:].any()


def test_a_feature_that_hardly_varied_stays_small():
    images = toy_images(COUNTS)
    images.objects[..., 0] *= 1e-6
    images.attributes.fill_(3)
    new = measured(images)(toy_images(COUNTS, seed=1))
    assert new.objects.abs().max() < 50 and new.attributes.abs().max() < 50


def test_a_saved_member_of_an_ensemble_is_blind_to_the_features_scale(tmp_path):
    def captions(images):
        model = toy_model(sharpen=3, feature_deviation=1).float()
        model.standardiser.measure([images], class_token=True)
        model.save(tmp_path)
        ensemble = Ensemble([CaptionModel.load(tmp_path), model])
        return describe(ensemble, images, greedy).final.tolist()

    images = toy_images(COUNTS, dtype=torch.float32)
    assert captions(shifted(images)) == captions(images)
    assert len(set(map(tuple, captions(images)))) > 1


def test_an_ensemble_takes_all_of_its_members_to_a_device():
    members = [toy_model(feature_deviation=deviation) for deviation in (1, None)]
    members[0].xe_model = toy_model(feature_deviation=1)
    Ensemble(members).to("meta")
    assert all(x.is_meta for member in members for x in member.state_dict().values())
