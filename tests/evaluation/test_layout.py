from math import log

import numpy as np
import pytest

from cvlnm.evaluation.layout import measure_layout, sharpness_by_word

WEIGHTS = np.array([[1, 0, 0, 0], [0.5, 0.25, 0.25, 0], [0.1, 0.1, 0.1, 0.7], [0, 0, 0, 1]])


def test_accuracy_and_shares_worked_out_by_hand():
    outcomes = measure_layout(WEIGHTS, np.array([0, 2, 0, 3]))
    assert "No generated word" in outcomes.pop("attribute_accuracy")
    assert {name: measure.score for name, measure in outcomes.items()} == {
        **{"object_share": 0.5, "attribute_share": 0, "relation_share": 0.25},
        **{"function_share": 0.25, "object_accuracy": 0.5, "relation_accuracy": 0},
        **{"function_accuracy": 1, "layout_accuracy": 0.5},
    }


def test_a_words_entropy_is_the_mean_over_its_uses():
    a, dog, _ = sharpness_by_word(["dog", "dog", "the", "a"], WEIGHTS)
    assert a == {"word": "a", "count": 1, "module": "function", "entropy": 0, "top_weight": 1}
    assert (dog["count"], dog["module"], dog["top_weight"]) == (2, "object", 0.75)
    assert dog["entropy"] == pytest.approx(1.5 * log(2) / 2)
