import numpy as np
import pytest
import torch

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import Photo
from cvlnm.data.vocabulary import END, PAD, UNK
from cvlnm.decoding.passes import describe, search_for
from cvlnm.errors import CvlnmError
from cvlnm.files.weights import load_tensors, save_tensors
from cvlnm.language.ngrams import NgramIdf
from cvlnm.models import caption_memory
from cvlnm.models.batches import PhotoSplit
from cvlnm.models.caption_memory import CaptionMemory, memorise, word_shares
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.vision.store import FeatureStore, Regions, write_index, write_shard
from tests.helpers.toys import toy_images, toy_model

WIDTH = toy_images((1,)).objects.shape[2]
CPU = Hardware(torch.device("cpu"), torch.float32)


def splits(folder, features, captions, training):
    """Return the first photos as a training split, the others' images, and all captions' rows."""
    regions = (
        (str(n), Regions((1, 1), {"object": x.astype("f4")})) for n, x in enumerate(features)
    )
    write_shard(folder / "shard.h5", regions)
    write_index(folder / "features.json", [folder / "shard.h5"], {})
    photos = [
        Photo(n, "", "train" if n < training else "test", [""] * len(own), [[]] * len(own))
        for n, own in enumerate(captions)
    ]
    store = FeatureStore(folder / "features.json")
    train, test = (PhotoSplit(photos, name, store, CPU) for name in ("train", "test"))
    words = torch.from_numpy(target_rows([x for own in captions for x in own], END, 4)).long()
    return train, next(test.images([range(len(test))])), words


def random_corpus(folder):
    """Thirty training photos and three others. Each caption is its photo's number."""
    random = np.random.default_rng(0)
    features = [5 + random.normal(size=(random.integers(2, 5), WIDTH)) for _ in range(33)]
    captions = [[[100 + n]] * (1 + n % 3) for n in range(33)]
    return features, *splits(folder, features, captions, training=30)


@pytest.mark.parametrize("whole", [None, 0, -1])
@pytest.mark.parametrize("neighbours", [7, 200])
def test_the_weights_are_those_of_kernel_ridge_regression(tmp_path, monkeypatch, whole, neighbours):
    monkeypatch.setattr(caption_memory, "NEIGHBOURS", neighbours)
    features, train, images, words = random_corpus(tmp_path)
    parts = np.array([[x.mean(0), *([] if whole is None else [x[whole]])] for x in features])
    parts -= parts[:30].mean(0)
    parts /= np.linalg.norm(parts, axis=2, keepdims=True)
    cosines = np.einsum("apw,bpw->ab", parts, parts) / parts.shape[1]
    kernel = np.exp(caption_memory.SHARPNESS * (cosines - 1))
    for query, (captions, weights) in enumerate(memorise(train, words, whole).recall(images), 30):
        near = np.argsort(-cosines[query, :30])[:neighbours]
        gram = kernel[np.ix_(near, near)] + caption_memory.RIDGE * np.eye(len(near))
        expected = np.zeros(30)
        expected[near] = np.linalg.solve(gram, kernel[near, query])
        found = np.bincount(captions[:, 0] - 100, weights, minlength=30)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_word_counts_once_a_caption_and_no_special_token_does():
    captions = torch.tensor([[5, 4, 5, END, PAD], [UNK, 5, 6, 6, 6]])
    shares = word_shares(captions, torch.tensor([1, -0.25]), 8)
    assert shares.tolist() == [0, 0, 0, 0, 1, 0.75, -0.25, 0]


def test_a_training_photo_recalls_what_it_would_if_the_memory_lacked_it(tmp_path):
    _, train, _, words = random_corpus(tmp_path)
    memorise(train, words, 0).save(file := tmp_path / "memory.safetensors")
    memory, images = CaptionMemory.load(file), next(train.images([range(30)]))
    shares = memory.recall_words(images, 130)[:, 100:]
    assert not shares.diagonal().any()
    kernel = (caption_memory.SHARPNESS * (memory.keys @ memory.keys.T - 1)).exp()
    for photo, own in enumerate(shares):
        others = torch.arange(30) != photo
        gram = kernel[others][:, others] + caption_memory.RIDGE * torch.eye(29)
        expected = torch.linalg.solve(gram, kernel[photo, others]).clamp(min=0)
        torch.testing.assert_close(own[others], expected, atol=1e-3, rtol=0)


def test_copies_of_a_photo_recall_nothing_of_each_other(tmp_path):
    looks = np.random.default_rng(0).normal(size=(2, 3, WIDTH))
    captions = [[[4 + n % 2]] for n in range(6)]
    train, images, words = splits(tmp_path, [looks[n % 2] for n in range(6)], captions, 4)
    memory = memorise(train, words, None)
    assert (memory.recall_words(images, 6)[:, 4:] > 0).tolist() == [[False, True], [True, False]]
    alone = memory._replace(keys=memory.keys[:1], counts=memory.counts[:1])
    assert not alone.recall_words(images, 6)[0].any()


def test_a_stored_memory_recalls_the_same_and_a_damaged_or_newer_one_is_refused(tmp_path):
    _, train, images, words = random_corpus(tmp_path)
    (memory := memorise(train, words, 0)).save(file := tmp_path / "memory.safetensors")
    for stored, own in zip(
        CaptionMemory.load(file).recall(images), memory.recall(images), strict=True
    ):
        torch.testing.assert_close(stored[1].sort()[0], own[1].sort()[0], atol=1e-3, rtol=0)
    tensors = load_tensors(file)
    for change, message in (
        ({"format": torch.tensor(2)}, "has format 2"),
        ({"captions": tensors["captions"][1:]}, "its parts do not match"),
    ):
        save_tensors(tensors | change, file)
        with pytest.raises(CvlnmError, match=message):
            CaptionMemory.load(file)


@pytest.mark.parametrize(("share", "expected"), [(0, [4, 4]), (0.7, [4, 5]), (1, [4, 5])])
@torch.no_grad()
def test_like_photos_choose_among_the_captions_of_a_blind_model(tmp_path, share, expected):
    looks = np.random.default_rng(0).normal(size=(2, 3, WIDTH))
    captions = [[[4 + n % 2]] for n in range(12)]
    train, images, words = splits(tmp_path, [looks[n % 2] for n in range(12)], captions, 10)
    model = toy_model().float()
    for decoder in (model.drafter, model.deliberator):
        decoder.output.weight.zero_()
        decoder.output.bias.zero_()
        decoder.output.bias[[END, 4, 5]] = torch.tensor([40, 20.7, 20])
    model.idf = NgramIdf.among(words, [1] * 12)
    model.caption_memory = memorise(train, words, None)
    search = search_for(model, DecodingSettings(beam=1, consensus=64, memory=share))
    assert describe(model, images, search).final[:, 0].tolist() == expected
