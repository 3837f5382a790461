import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from cvlnm.evaluation.cider import CiderD

# Few words, so that long n-grams recur; large ids, so that a packed key would overflow.
WORDS = [0, 1, 65536, 2**40]
UNSEEN_WORDS = [2, 2**41]
END = 9

references_of_image = st.lists(st.lists(st.sampled_from(WORDS), max_size=9), min_size=1, max_size=3)
candidates = st.lists(st.sampled_from(WORDS + UNSEEN_WORDS), max_size=12)


def score(reward, images, captions):
    lengths = np.array([len(caption) for caption in captions])
    # Padding is a real word here, so that reading past a caption's end would show.
    tokens = np.zeros((len(captions), lengths.max()), np.int64)
    for row, caption in zip(tokens, captions, strict=True):
        row[: len(caption)] = caption
    return reward(np.array(images), tokens, lengths)


def pycocoevalcap_scores(references, captions):
    def texts(sentences):
        return [" ".join(map(str, sentence)) for sentence in sentences]

    return Cider().compute_score(
        dict(enumerate(map(texts, references))),
        {image: texts([caption]) for image, caption in enumerate(captions)},
    )[1]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.lists(st.tuples(references_of_image, candidates), min_size=1, max_size=5).filter(
        lambda images: any(any(references) for references, _ in images)
    )
)
@example([([[0, 1]], []), ([[1]], [])])
@example([([[0], [0, 1, 1]], [0]), ([[1], []], [1])])
@example([([[0, 1, 0, 1]], [0, 1, 2, 2, 2, 2, 2, 0, 1]), ([[65536]], [2, 65536])])
def test_equals_pycocoevalcap(images):
    references, captions = zip(*images, strict=True)
    scores = score(CiderD(references), range(len(captions)), captions)
    assert scores == pytest.approx(pycocoevalcap_scores(references, captions), abs=1e-12)


def test_a_score_does_not_depend_on_the_rest_of_the_batch():
    reward = CiderD([[[1, 2, 3], [1, 2]], [[3, 4, 5, 6]], [[7]]])
    images, captions = [1, 0, 1, 1], [[3, 4, 8], [1, 2, 8, 8], [], [4, 5, 6]]
    alone = [score(reward, [i], [caption])[0] for i, caption in zip(images, captions, strict=True)]
    assert score(reward, images, captions).tolist() == alone


def test_the_end_token_makes_a_dangling_ending_cost():
    reward = CiderD([[[1, 2, 3, 4, 5, END], [1, 2, 3, END]], [[6, 7, END]]])
    finished, dangling = score(reward, [0, 0], [[1, 2, 3, END], [1, 2, 3, 4, END]])
    assert finished > dangling


@pytest.mark.parametrize("references", [[], [[[1]], []]])
def test_refuses_missing_references(references):
    with pytest.raises(ValueError, match="a reference for each"):
        CiderD(references)


@pytest.mark.parametrize(
    ("images", "lengths", "message"),
    [
        ([2], [1], "indices"),
        ([-1], [1], "indices"),
        ([0], [4], "width"),
        ([0, 1], [1], "one row"),
    ],
)
def test_refuses_a_batch_that_points_outside_its_arrays(images, lengths, message):
    with pytest.raises(ValueError, match=message):
        CiderD([[[1]], [[2]]])(np.array(images), np.ones((1, 3), int), np.array(lengths))


def test_refuses_negative_tokens():
    with pytest.raises(ValueError, match="negative"):
        CiderD([[[1]], [[2]]])(np.array([0]), np.array([[-1]]), np.array([1]))
