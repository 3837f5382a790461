from math import log, sqrt
from pathlib import Path

import pytest
from pycocoevalcap.bleu.bleu import Bleu

from cvlnm.evaluation.corpus import make_corpus
from cvlnm.evaluation.metrics.sample_diversity import measure_sample_diversity

REFERENCES = {"a.jpg": ["one dog"], "b.jpg": ["two cats"]}
DOG, BUS = "a dog runs on grass", "the red bus stops here"


def entries(**captions):
    return [{"image_id": f"{x}.jpg", "caption": text} for x in captions for text in captions[x]]


def test_diversity_of_one_caption_an_image(run_score):
    rows = ["c.jpg,A dog runs.,train", "d.jpg,the big bus,train", "a.jpg,a dog sleeps,test"]
    Path("all.csv").write_text("\n".join(["image,caption,split", *rows]))
    captions = entries(a=["a dog runs"], b=["A dog sleeps!"])
    output = run_score(captions, REFERENCES, "--training-captions=all.csv")
    expected = {"distinct_1": 4 / 6, "distinct_2": 3 / 4, "vocabulary_used": 3 / 6}
    assert {name: output["scores"][name] for name in expected} == pytest.approx(expected)
    assert output["scores"]["novel_captions"] == 1 / 2
    assert output["counts"] == {"distinct_1": 4, "distinct_2": 3, "vocabulary_used": 3}
    assert "two or more of every image" in output["skipped"]["mBLEU"]


def test_diversity_counts_the_words_of_a_script_without_spaces(run_score):
    Path("all.csv").write_text("c.jpg,一只狗在草地上奔跑。\nd.jpg,一个男人", "utf-8")
    captions = entries(a=["一只狗在草地上奔跑"], b=["一只狗在街上"])
    output = run_score(captions, REFERENCES, "--training-captions=all.csv", "--language=zh")
    assert output["scores"]["novel_captions"] == 1 / 2
    assert output["scores"]["vocabulary_used"] == pytest.approx(6 / 8)


def test_without_splits_the_scored_photos_are_not_training_photos(run_score):
    Path("all.csv").write_text("a.jpg,one dog\nb.jpg,two cats\nc.jpg,a bus")
    captions = entries(a=["one dog"], b=["a bus"])
    output = run_score(captions, "all.csv", "--training-captions=all.csv")
    assert output["scores"]["novel_captions"] == 1 / 2
    complaint = run_score(captions, REFERENCES, "--training-captions=refs.json", fails=True)
    assert "no photos beside the scored ones" in complaint


def test_a_file_of_several_captions_is_scored_by_its_first_and_for_diversity(run_score):
    output = run_score(entries(a=["one dog", BUS], b=["two cats", DOG, BUS]), REFERENCES)
    assert output["scores"]["ROUGE_L"] == output["scores"]["Div_1"] == 1
    assert output["scores"]["Div_2"] == pytest.approx((5 / 7 + 9 / 12) / 2)
    assert "(--training-captions)" in output["skipped"]["novel_captions"]


def measure(samples):
    corpus = make_corpus(dict.fromkeys(REFERENCES, ""), REFERENCES, "simple", samples)
    return measure_sample_diversity(corpus)


@pytest.mark.parametrize(
    ("captions", "expected"),
    [
        ([DOG, DOG, DOG], 0),
        ([DOG, BUS], 1),
        ([DOG, DOG, BUS], log((sqrt(2) + 1) / sqrt(2)) / log(3)),  # The eigenvalues are 2, 1, 0.
        (["", ""], 0),
    ],
)
def test_self_cider_counts_the_directions_that_the_captions_span(captions, expected):
    score = measure(dict.fromkeys(REFERENCES, captions))["Self_CIDEr"].score
    assert score == pytest.approx(expected, abs=1e-6)


def test_mbleu_is_bleu_against_the_other_captions():
    samples = {"a.jpg": [DOG, "a dog runs on sand", BUS], "b.jpg": [BUS, "the red bus stops"]}
    pairs = [([x], [y for y in own if y != x]) for own in samples.values() for x in own]
    captions, references = (dict(enumerate(side)) for side in zip(*pairs, strict=True))
    expected, ours = Bleu().compute_score(references, captions)[0][3], measure(samples)["mBLEU"]
    assert len(ours.counts) == 2 and 0.2 < expected < 0.9
    assert [ours.score, ours.formula.of_sums(ours.counts.sum(0))] == pytest.approx([expected] * 2)
