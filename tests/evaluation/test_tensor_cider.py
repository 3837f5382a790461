import numpy as np
import pytest
import torch

from cvlnm.data.vocabulary import END, PAD
from cvlnm.evaluation.cider import CiderD
from cvlnm.evaluation.tensor_cider import TensorCider


@pytest.mark.parametrize("seed", range(5))
def test_it_equals_the_compiled_cider(seed):
    random = np.random.default_rng(seed)

    def caption(longest):
        return random.integers(END, END + 5, random.integers(1, longest + 1)).tolist()

    references = [[caption(12) for _ in range(random.integers(1, 6))] for _ in range(20)]
    photos = random.integers(20, size=8)
    tokens = np.array([[*(x := caption(9)), *[PAD] * (9 - len(x))] for _ in range(8 * 3)])
    expected = CiderD(references)(photos.repeat(3), tokens, (tokens != PAD).sum(1))
    scorer = TensorCider(references, torch.device("cpu"))
    scores = scorer(torch.from_numpy(photos), torch.from_numpy(tokens).view(8, 3, 9))
    assert expected.max() > 0.5
    np.testing.assert_allclose(scores.flatten(), expected, rtol=1e-5)


def test_very_long_references_are_left_to_the_host():
    assert TensorCider.suits([[[END] * 57] * 7])
    assert not TensorCider.suits([[[END] * 5], [[END] * 400]])
