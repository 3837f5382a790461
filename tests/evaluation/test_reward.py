from contextlib import closing

import numpy as np
import pytest
import torch
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge

from cvlnm.data.corpus import target_rows
from cvlnm.data.vocabulary import END, Vocabulary
from cvlnm.evaluation.metric_names import metric_of_score
from cvlnm.evaluation.resources import Resources
from cvlnm.evaluation.reward import Reward
from cvlnm.evaluation.token_scores import TokenScorer
from tests.helpers.toys import PHOTOS, WORDS

VOCABULARY = Vocabulary(WORDS)
PLACES, TEXTS = np.array([0, 0, 0, 1, 2]), ["a dog", "a red dog on", "a dog", "a dog", "a dog on"]
TOKENS = torch.from_numpy(target_rows([VOCABULARY.encode(x.split()) for x in TEXTS], END, 5))


def reward_of(weights, **resources):
    asked = [metric_of_score(name) for name in weights if name != "CIDEr"]
    return closing(Reward(weights, PHOTOS, VOCABULARY, Resources(str, asked=asked, **resources)))


def test_the_default_is_the_released_reward():
    with reward_of({"CIDEr": 1.0}) as reward:
        expected = TokenScorer(PHOTOS, VOCABULARY, count_end=True)(PLACES, TOKENS)
        assert torch.equal(reward(PLACES, TOKENS), expected)


def test_a_mix_is_the_weighted_sum_of_each_captions_own_scores():
    references = dict(enumerate(PHOTOS[place].references for place in PLACES))
    captions = dict(enumerate([text] for text in TEXTS))
    bleu = np.array(Bleu().compute_score(references, captions)[1][1])
    rouge = Rouge().compute_score(references, captions)[1]
    cider = TokenScorer(PHOTOS, VOCABULARY, count_end=True)(PLACES, TOKENS).numpy()
    expected = 0.5 * cider + 2 * bleu + rouge - np.array([0, 1, 0, 0, 1])
    with reward_of({"CIDEr": 0.5, "Bleu_2": 2, "ROUGE_L": 1, "bad_endings": -1}) as reward:
        assert reward(PLACES, TOKENS).numpy() == pytest.approx(expected, abs=1e-6)


def test_files_are_read_once_for_all_batches(tmp_path):
    files = {"word_vectors": tmp_path / "v.txt", "stop_words": tmp_path / "stop.txt"}
    files["word_vectors"].write_text("2 1\ndog 0\nball 1\n")
    files["stop_words"].write_text("a")
    with reward_of({"WMD": 1}, **files) as reward:
        files["word_vectors"].unlink()
        for _ in range(2):
            assert reward(PLACES, TOKENS).tolist() == pytest.approx([1, 1, 1, np.exp(-1), 1])
