import pytest

from cvlnm.evaluation.scoring import score_passes, summary
from cvlnm.files.text import read_json
from tests.helpers.published import publish


@pytest.mark.parametrize("tokenizer", ["ptb", "simple"])
def test_bad_endings_look_at_the_last_word(tokenizer):
    captions = dict(enumerate(["A man with A.", "a dog is", "in a sauna", "", "on"]))
    references = dict.fromkeys(captions, ("a photo",))
    result = score_passes({"": captions}, references, tokenizer, meteor=False)[""]
    assert result.measures["bad_endings"].counts[:, 0].tolist() == [1, 1, 0, 0, 1]
    assert result.scores["bad_endings"] == 3 / 5


def test_metrics_json_says_what_deliberation_did(tmp_path):
    rows = [  # reference, draft, final
        ("a dog runs", "a dog with a", "a dog runs"),
        ("two cats sleep", "two cats", "two cats sleep"),
        ("red bus stops", "red bus stops", "red bus"),
        ("green kite", "blue boat", "black boat"),
        ("tall giraffe", "Tall giraffe.", "tall giraffe"),
    ]
    truths, drafts, finals = (dict(enumerate(column)) for column in zip(*rows, strict=True))
    publish(tmp_path, finals, {image: [text] for image, text in truths.items()}, drafts)
    metrics = read_json(tmp_path / "metrics.json")
    assert metrics["deliberation"] == {"changed": 4 / 5, "improved": 2 / 5, "worsened": 1 / 5}
    assert (metrics["draft_scores"]["bad_endings"], metrics["scores"]["bad_endings"]) == (1 / 5, 0)


def test_one_pass_has_no_deliberation(tmp_path):
    publish(tmp_path, {1: "a dog", 2: "a cat"})
    assert not read_json(tmp_path / "metrics.json").keys() & {"deliberation", "draft_scores"}


def test_one_image_can_change_but_not_improve():
    passes = {"final": {1: "a dog"}, "draft": {1: "a cat"}}
    content = summary(*score_passes(passes, {1: ["a dog"]}, "simple", meteor=False).values())
    assert content["deliberation"] == {"changed": 1}
    assert list(content["skipped"]) == ["METEOR", "CIDEr", "improved", "worsened"]
