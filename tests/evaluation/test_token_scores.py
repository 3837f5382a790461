import numpy as np
import pytest
import torch
from pycocoevalcap.cider.cider import Cider

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import Photo
from cvlnm.data.vocabulary import END, Vocabulary
from cvlnm.evaluation.token_scores import TokenScorer

REFERENCES = [
    ["a dog with a ball", "a spaniel with a frisbee"],
    ["a red ball", "a quoit beside a ball"],
    ["a dog runs", "the terrier runs"],
]
VOCABULARY = Vocabulary(["a", "dog", "with", "ball", "red", "runs"])


def score(captions, count_end, max_words=8):
    photos = [Photo(0, "", "train", texts, [t.split() for t in texts]) for texts in REFERENCES]
    rows = target_rows([VOCABULARY.encode(c.split()) for c in captions], END, max_words)
    return TokenScorer(photos, VOCABULARY, count_end)(np.arange(3), torch.from_numpy(rows)).tolist()


@pytest.mark.parametrize("ending", ["", " END"])
def test_equals_pycocoevalcap_on_the_words_themselves(ending):
    captions = ["a dog with a", "a red ball", "a dog"]
    _, expected = Cider().compute_score(
        {i: [text + ending for text in texts] for i, texts in enumerate(REFERENCES)},
        {i: [caption + ending] for i, caption in enumerate(captions)},
    )
    assert score(captions, count_end=bool(ending)) == pytest.approx(expected, abs=1e-12)


def test_counting_the_end_token_punishes_a_dangling_ending():
    def share_kept(count_end):
        whole, dangling = (
            score([caption, "a", "a"], count_end)[0]
            for caption in ("a dog with a ball", "a dog with a")
        )
        return dangling / whole

    assert share_kept(True) < share_kept(False) - 0.1
