import numpy as np
import pytest

from cvlnm.evaluation.bootstrap import difference_interval, resampled_sums
from cvlnm.evaluation.caption_files import FINAL
from cvlnm.evaluation.measures import mean, ratio
from cvlnm.evaluation.scoring import score_passes
from tests.helpers.caption_files import read_scoring_files


def interval(a, b):
    return difference_interval(a.formula, *([x] for x in resampled_sums([a.counts, b.counts])))


def test_a_means_interval_is_that_of_normal_theory():
    random = np.random.default_rng(1)
    difficulty, gain = random.normal(0, 50, 400), random.normal(0.3, 1, 400)
    margin = 1.96 * gain.std() / 400**0.5
    expected = gain.mean() - margin, gain.mean() + margin
    # Unpaired draws would drown the gain in the images' difficulty.
    assert interval(mean(difficulty), mean(difficulty + gain)) == pytest.approx(expected, abs=0.005)


def test_draws_with_nothing_to_count_are_left_out():
    assert interval(ratio([(0, 1), (0, 0)]), ratio([(1, 1), (0, 0)])) == (1, 1)


def test_a_resample_scores_as_pycocoevalcap_scores_those_images(shared_data):
    files = (shared_data / f"scoring/magic_{name}.json" for name in ("captions", "references"))
    passes, references = read_scoring_files(*files)
    images = list(references)[:60]
    captions = {image: passes[FINAL][image] for image in images}
    captions |= {image: references[image][0] for image in images[:5]}
    draw = np.random.default_rng(0).integers(60, size=60)
    results = score_passes(
        {"all": captions, "drawn": {n: captions[images[row]] for n, row in enumerate(draw)}},
        references | {n: references[images[row]] for n, row in enumerate(draw)},
        "simple",
    )
    for metric in ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L"):
        measure = results["all"].measures[metric]
        sums = np.stack([measure.counts[draw].sum(0), measure.counts.sum(0)])
        expected = [results["drawn"].scores[metric], measure.score]
        assert measure.formula.of_sums(sums) == pytest.approx(expected, abs=1e-9)
