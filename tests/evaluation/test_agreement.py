import json
from pathlib import Path

import pytest
from scipy.stats import kendalltau

from cvlnm.evaluation.corpus import corpus_of_pairs
from cvlnm.evaluation.ratings import read_ratings
from cvlnm.evaluation.reference_files import ReferenceSet

REFERENCES = {"a.jpg": ["a dog", "a big red dog"], "b.jpg": ["cats", "two big grey cats sleep"]}
EXPERTS = "a.jpg\tb.jpg#0\t1\t2\na.jpg\tb.jpg#1\t3\t4\nb.jpg\ta.jpg#0\t2\t1\nb.jpg\tb.jpg#0\t4\t4\n"
SPREADSHEET = (
    "\ufeffRater;Photo;Rating 1;Rating 2;Caption\r\nx;A.JPG;1,0;2;cats\r\n\r\n"
    'x;a.jpg;3;4;"two big\ngrey cats sleep"\r\nx;b;2;1;a dog\r\nx;b.jpg;4;;cats\r\n'
)
LINES = "\n".join(
    json.dumps({"image": image, "caption": caption, "ratings": [int(x) for x in ratings]})
    for image, caption, *ratings in map(str.split, EXPERTS.splitlines())
)


@pytest.fixture
def agree(run_score):
    def run(text, *options, **more):
        Path("ratings.txt").write_text(text)
        Path("mine.py").write_text("def length(caption, references): return len(caption)")
        options = "--agreement", "--metric=mine:length", "--metric=distinct_1", *options
        return run_score("ratings.txt", REFERENCES, *options, **more)

    return run


@pytest.mark.parametrize("text", [EXPERTS, SPREADSHEET, LINES])
def test_each_rating_is_a_point_and_references_are_left_out(agree, monkeypatch, text):
    monkeypatch.setattr("cvlnm.evaluation.agreement.RESAMPLES", 20)
    output = agree(text)
    assert [output[x] for x in ("images", "pairs", "ratings", "left_out")] == [2, 3, 6, 1]
    points, own = ([4, 4, 23, 23, 5, 5], [1, 2, 3, 4, 2, 1]), output["agreement"]["mine:length"]
    assert [own[f"tau_{x}"] for x in "bc"] == [kendalltau(*points, variant=x)[0] for x in "bc"]
    assert own["tau_c_interval"][0] < own["tau_c"] <= own["tau_c_interval"][1]
    assert "the same score" in output["skipped"]["bad_endings"]
    assert "One caption has no such score" in output["skipped"]["distinct_1"]


def test_crowdflowers_counts_are_not_taken_for_ratings(tmp_path):
    (file := tmp_path / "cf.txt").write_text("a.jpg\tb.jpg#0\t0.0\t0\t3\nb.jpg\tx\t0.667\t2\t1\n")
    assert [x.ratings for x in read_ratings(file, ReferenceSet(REFERENCES, {}))] == [[0], [0.667]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,caption,rating", "holds no ratings"),
        ("c.jpg,a cow,1", "row 1: the references have no photo 'c.jpg'"),
        ("a.jpg,b.jpg#2,1", "that photo has 2 references"),
        ("a.jpg,a cow,1\na.jpg,a pig,good", "row 2: the rating 'good' is no number"),
        ("a.jpg,a cow,1\na.jpg,a pig", "row 2: it needs one caption and a rating"),
        ("image,caption,mark\na.jpg,a cow,1", "Call its columns image, caption and rating"),
        ("a.jpg,a cow,1\nb.jpg,a pig,1", "do not differ"),
    ],
)
def test_faulty_ratings_are_named(agree, text, message):
    assert message in agree(text, fails=True)


def test_cider_has_its_published_agreement_with_flickr8ks_experts(shared_data):
    from cvlnm.evaluation.metrics.cider import measure_cider

    references = ReferenceSet.read(shared_data / "flickr8k/dataset_flickr8k.json")
    rated = read_ratings(shared_data / "flickr8k/ExpertAnnotations.txt", references)
    kept = [x for x in rated if x.caption not in references.texts[x.image]]
    corpus = corpus_of_pairs([x[:2] for x in kept], references.texts, "ptb")
    scores = measure_cider(corpus)["CIDEr"].of_each().repeat(3)
    tau = kendalltau(scores, [x for pair in kept for x in pair.ratings], variant="c").statistic
    assert (len(scores), round(100 * tau, 1)) == (16_992, 43.9)
