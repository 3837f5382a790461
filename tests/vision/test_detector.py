import numpy as np
import pytest
import timm
import torch
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes
from PIL import Image
from safetensors.torch import save_file
from torchvision.ops import nms

from benchmarks.extraction import plain_regions
from cvlnm.data.boxes import BoxedImage
from cvlnm.errors import CvlnmError
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings import RuntimeSettings
from cvlnm.settings.vision import BranchSettings, DetectorSettings, FeatureSettings
from cvlnm.vision.detector.examples import load_example
from cvlnm.vision.detector.fusion import fuse
from cvlnm.vision.detector.grouping import map_in_groups
from cvlnm.vision.detector.on_resnet import ResNetDetector
from cvlnm.vision.detector.pooling import align_at_once, align_regions
from cvlnm.vision.detector.regions import extract_regions, load_region_extractor
from cvlnm.vision.detector.resnet import build_resnet
from cvlnm.vision.detector.scoring import ap50, mean_average_precision, score_detector
from cvlnm.vision.detector.suppression import choose_regions, nms_mask
from cvlnm.vision.detector.training import BranchTrainer
from tests.helpers.gpu import needs_gpu

THIN = DetectorSettings(
    depth=10,
    width=8,
    weights="random",
    frozen_stages=0,
    short_side=48,
    long_side=96,
    anchors=[16, 32],
    pooling=4,
    rois=4,
    proposals=6,
)
IMAGES = [BoxedImage("0.png", "", [(4, 8, 40, 60), (50, 50, 90, 80)], [0, 1], [[1], []])]


def thin_detector():
    torch.manual_seed(0)
    return ResNetDetector(THIN, ["dog", "ball"], ["red", "big"]).eval()


def noise(size=(128, 96)):
    return Image.fromarray(
        np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype="u1")
    )


def train(tmp_path, detector, branch, folder="run", workers=1, **settings):
    noise().save(tmp_path / "0.png")
    runtime = RuntimeSettings(device="cpu", precision="fp32", checkpoint_minutes=0, workers=workers)
    trainer = BranchTrainer(
        detector, tmp_path, BranchSettings(**settings), tmp_path / folder, runtime
    )
    getattr(trainer, f"train_{branch}")(IMAGES)
    return detector.state_dict()


@pytest.mark.parametrize("depth", [18, 50])
def test_the_trunk_and_head_compute_what_timm_does(tmp_path, depth):
    reference = timm.create_model(f"resnet{depth}", zero_init_last=False)
    pixels = torch.randn(2, 3, 64, 64)
    reference(pixels)  # Moves the batch statistics off their initial values.
    save_file(reference.state_dict(), file := tmp_path / "resnet.safetensors")
    trunk, head = build_resnet(settings := DetectorSettings(depth=depth), file)
    expected = reference.eval().forward_features(pixels)
    torch.testing.assert_close(head(trunk(pixels)), expected, rtol=1e-3, atol=1e-3)
    assert expected.shape[1] == settings.head_width
    assert [any(p.requires_grad for p in s.parameters()) for s in trunk] == [0, 0, 1, 1]
    with pytest.raises(CvlnmError, match=r"detector\.depth"):
        build_resnet(DetectorSettings(depth=34), file)


def test_suppression_equals_torchvision_for_each_photo_and_class():
    torch.manual_seed(0)
    corners, scores = torch.rand(3, 60, 2) * 50, torch.rand(3, 60, 7)
    boxes = torch.cat([corners, corners + 5 + 30 * torch.rand(3, 60, 2)], 2)
    for own, surviving, of_photo in zip(boxes, nms_mask(boxes, scores, 0.3), scores, strict=True):
        for alive, of_class in zip(surviving.T, of_photo.T, strict=True):
            assert alive.nonzero()[:, 0].tolist() == sorted(nms(own, of_class, 0.3).tolist())


@pytest.mark.parametrize(
    ("least", "most", "kept"), [(1, 9, [2, 0]), (3, 9, [2, 0, 3]), (1, 1, [2])]
)
def test_regions_are_the_confident_survivors_within_limits(least, most, kept):
    boxes = torch.tensor([[0.0, 0, 9, 9], [0, 0, 9, 8], [20, 0, 29, 9], [40, 0, 49, 9]])
    scores = torch.tensor([[0.6, 0.0], [0.5, 0.05], [0.1, 0.9], [0.1, 0.0]])
    settings = FeatureSettings(min_regions=least, max_regions=most)
    assert choose_regions(boxes, scores, [4], settings).kept.tolist() == kept
    after_another = [2, 0, 1, 2, 3]  # Which has a single proposal.
    both = choose_regions(boxes[after_another], scores[after_another], [1, 4], settings)
    assert (both.kept.tolist(), both.counts) == ([0, *(1 + x for x in kept)], [1, len(kept)])


def test_the_whole_photo_comes_first_whatever_it_scores():
    boxes = torch.tensor([[0.0, 0, 50, 9], [0, 0, 9, 8], [20, 0, 29, 9], [40, 0, 49, 9]])
    scores = torch.tensor([[0.0, 0.125], [0.5, 0.0], [0.0, 0.75], [0.25, 0.0]])
    settings = FeatureSettings(min_regions=1, max_regions=3, whole_photo=True)
    chosen = choose_regions(boxes, scores, [4], settings)
    assert (chosen.kept.tolist(), chosen.labels.tolist()) == ([0, 2, 1], [1, 1, 0])
    assert chosen.confidence.tolist() == [0.125, 0.75, 0.5]


def test_the_whole_photos_region_has_its_box_and_another_identity():
    plain, whole = (
        FeatureSettings(min_regions=4, max_regions=4, whole_photo=x) for x in (False, True)
    )
    for regions in extract_regions(thin_detector(), [noise((200, 150)), noise((64, 48))], whole):
        np.testing.assert_allclose(regions.columns["boxes"][0], [0, 0, *regions.size], rtol=1e-6)
        assert len(regions.columns["object"]) == len(regions.columns["attribute"]) == 4
    assert FeatureSettings(**whole.regions) == whole
    assert plain.regions.keys() == {"nms", "confidence", "min_regions", "max_regions"}


def test_the_whole_photo_is_pooled_as_in_imagenet_and_changes_no_other_region():
    detector, photos = thin_detector(), [noise((128, 96)), noise((128, 96)).rotate(180)]
    settings = FeatureSettings(min_regions=100, whole_photo=True)
    plain = extract_regions(detector, photos, FeatureSettings(min_regions=100))
    _, maps = detector.trunk_maps([detector.scale(photo)[0] for photo in photos])
    size = torch.tensor([[0.0, 0, *detector.scale(photos[0])[0].shape[:0:-1]]])
    pooled = align_regions(maps, [Boxes(size)] * 2, 14)
    heads = {"object": detector.object_head, "attribute": detector.attribute_head}
    wanted = {name: head(pooled).mean((2, 3)).detach() for name, head in heads.items()}
    fused = fuse(detector, Hardware(torch.device("cpu"), torch.float32))
    for n, regions in enumerate(extract_regions(fused, photos, settings)):
        for name in heads:
            first, *others = regions.columns[name]
            np.testing.assert_allclose(first, wanted[name][n], rtol=2e-3, atol=1e-4)
            ours, theirs = np.sort(others, 0), np.sort(plain[n].columns[name], 0)
            np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (900, 2), (128, 96)])
def test_the_whole_photo_may_be_the_only_region(size):
    detector = fuse(thin_detector(), Hardware(torch.device("cpu"), torch.float32))
    settings = FeatureSettings(min_regions=1, max_regions=1, whole_photo=True)
    (regions,) = extract_regions(detector, [noise(size)], settings)
    np.testing.assert_allclose(regions.columns["boxes"], [[0, 0, *size]], rtol=1e-6)


def test_alike_items_are_batched_unless_they_would_wait_too_long():
    batches = []

    def work(batch):
        batches.append("".join(batch))
        return map(str.swapcase, batch)

    assert "".join(map_in_groups(work, "abcAaBaaC", str.lower, 3, patience=4)) == "ABCaAbAAc"
    assert batches == ["aAa", "bB", "c", "aa", "C"]


def test_photos_of_one_scaled_size_share_a_batch_and_keep_their_order(tmp_path, monkeypatch):
    thin_detector().save(tmp_path)
    cpu = Hardware(torch.device("cpu"), torch.float32, given_workers=2)
    extract = load_region_extractor(tmp_path, FeatureSettings(min_regions=3), cpu)
    photos = list(enumerate(map(noise, [(128, 96), (96, 128), (64, 48), (96, 128), (200, 150)])))
    alone = [pair for photo in photos for pair in extract([photo])]
    batches, usual = [], ResNetDetector.trunk_maps
    monkeypatch.setattr(
        ResNetDetector, "trunk_maps", lambda own, x: batches.append(len(x)) or usual(own, x)
    )
    for (key, together), (number, own) in zip(extract(photos), alone, strict=True):
        assert (key, together.size) == (number, photos[number][1].size)
        for name, rows in own.columns.items():
            np.testing.assert_allclose(together.columns[name], rows, rtol=2e-3, atol=1e-4)
    assert batches == [3, 2]


def test_a_blank_and_a_busy_photo_do_not_change_each_other():
    detector, photos = thin_detector(), [Image.new("RGB", (128, 96)), noise()]
    settings = FeatureSettings(min_regions=3)
    for photo, together in zip(photos, extract_regions(detector, photos, settings), strict=True):
        (alone,) = extract_regions(detector, [photo], settings)
        assert len(alone.columns["object"]) >= 3
        assert (alone.columns["boxes"] <= [128, 96, 128, 96]).all()
        for name, rows in alone.columns.items():
            assert np.isfinite(rows).all()
            np.testing.assert_allclose(rows, together.columns[name], rtol=2e-3, atol=1e-4)


@needs_gpu
def test_a_gpu_extracts_the_regions_of_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    photos, found = [noise(), noise().rotate(180)], []
    for device in ("cpu", "cuda"):
        detector = fuse(thin_detector(), Hardware(torch.device(device), torch.float32))
        found.append(extract_regions(detector, photos, FeatureSettings(min_regions=6)))
    for on_cpu, on_gpu in zip(*found, strict=True):
        for name in ("object", "attribute", "boxes"):  # Near ties may order them otherwise.
            ours, theirs = (np.sort(x.columns[name], 0) for x in (on_gpu, on_cpu))
            np.testing.assert_allclose(ours, theirs, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (900, 2)])
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_any_photo_gets_a_region(size, precision):
    detector = thin_detector().place(Hardware(torch.device("cpu"), precision))
    (regions,) = extract_regions(detector, [noise(size)], FeatureSettings())
    assert len(regions.columns["attribute"]) >= 1
    assert regions.columns["attribute"].dtype == np.float16


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_a_photo_without_attributes_is_left_out_of_their_score(tmp_path, precision):
    noise().save(tmp_path / "0.png")
    detector = thin_detector().place(Hardware(torch.device("cpu"), precision))
    bare = BoxedImage("0.png", "", [(4, 8, 40, 60)], [0], [[]])
    alone, with_it = (score_detector(detector, tmp_path, i) for i in (IMAGES, [*IMAGES, bare]))
    assert with_it["attribute_mAP"] == alone["attribute_mAP"] == 1


def test_boxes_follow_scaling_and_flipping(tmp_path):
    noise().save(tmp_path / "0.png")
    pixels, truth = load_example(thin_detector(), tmp_path, IMAGES[0], flip=True)
    assert pixels.shape == (3, 48, 64)
    assert truth.gt_boxes.tensor[0].tolist() == [44, 4, 62, 30]
    assert truth.gt_attributes.tolist() == [[False, True], [False, False]]


def test_attribute_training_leaves_the_object_branch_alone(tmp_path):
    before = thin_detector().state_dict()
    after = train(tmp_path, thin_detector(), "attributes", iterations=2)
    changed = {name.split(".")[0] for name in after if not torch.equal(before[name], after[name])}
    assert changed == {"attribute_head", "attribute_output"}


def test_training_goes_on_to_the_same_weights(tmp_path):
    straight = train(tmp_path, thin_detector(), "objects", "straight", iterations=4)
    train(tmp_path, thin_detector(), "objects", iterations=2)
    resumed = train(tmp_path, thin_detector(), "objects", workers=3, iterations=4)
    torch.testing.assert_close(resumed, straight, rtol=0, atol=0)


def test_divergence_stops_training(tmp_path):
    with pytest.raises(CvlnmError, match=r"not finite.*Lower the learning rate"):
        train(tmp_path, thin_detector(), "objects", iterations=9, learning_rate=1e30)


def test_average_precisions():
    def box(x, label, score=1.0):
        return {"image_id": 0, "category_id": label, "score": score, "bbox": [x, 0, 10, 10]}

    true = [box(0, 0), box(30, 1)]
    assert ap50(true, [box(2, 0), box(30, 1), box(0, 5)]) == pytest.approx(1)
    assert ap50(true, [box(5, 0, 0.9), box(0, 0, 0.8)]) == pytest.approx(0.25)
    assert ap50(true, []) == 0
    scores = torch.tensor([[0.9, 0.5], [0.8, 0.5], [0.7, 0.5]])
    targets = torch.tensor([[True, False], [False, False], [True, False]])
    assert mean_average_precision(scores, targets) == pytest.approx((1 + 2 / 3) / 2)


@pytest.mark.parametrize("side", [2, 7])
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_pooling_equals_detectron2s(monkeypatch, side, as_on_a_gpu):
    if as_on_a_gpu:
        monkeypatch.setattr("cvlnm.vision.detector.pooling.align_in_chunks", align_at_once)
        monkeypatch.setattr("cvlnm.vision.detector.pooling.VALUES_AT_ONCE", 2 * 35 * side * 12 * 5)
    torch.manual_seed(0)
    maps = torch.randn(3, 5, 9, 12, requires_grad=True)
    corners = (torch.rand(40, 2, 2) * 240 - 30).sort(1).values.flatten(1)  # Some reach outside.
    corners[0] = torch.tensor([20, 20, 20, 60])
    boxes = [Boxes(part) for part in corners.split([35, 0, 5])]
    ours, theirs = (
        align_regions(maps, boxes, side),
        ROIPooler(side, [1 / 16], 0, "ROIAlignV2")([maps], boxes),
    )
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(x.square().sum(), maps) for x in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("depth", "pooling"), [(18, 7), (50, 4), (10, 2), (50, 1)])
@pytest.mark.parametrize("onednn", [True, False])
def test_fused_extraction_equals_plain_inference(monkeypatch, depth, pooling, onednn):
    monkeypatch.setattr("cvlnm.vision.detector.fusion.uses_onednn", lambda _: onednn)
    torch.manual_seed(0)
    settings = THIN.model_copy(update={"depth": depth, "pooling": pooling})
    detector = ResNetDetector(settings, ["dog", "ball"], ["red"]).eval()
    for norm in detector.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                values.data.uniform_(0.3, 0.8)
    images, features = [noise(), noise().rotate(180)], FeatureSettings(min_regions=4, max_regions=4)
    expected = [plain_regions(detector, image, features) for image in images]

    fused = fuse(detector, Hardware(torch.device("cpu"), torch.float32))
    for regions, plain in zip(extract_regions(fused, images, features), expected, strict=True):
        for name, values in zip(("object", "attribute"), plain, strict=True):
            np.testing.assert_allclose(regions.columns[name], values, rtol=2e-3, atol=1e-4)
