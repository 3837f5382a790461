import pytest

from cvlnm.errors import CvlnmError
from cvlnm.files.private_paths import without_paths


@pytest.mark.parametrize(
    ("private", "public"),
    [
        ("/home/Dr. Roe/my nets/dino", "./dino"),
        ("~/nets/dino/", "./dino/"),
        ("../../roe/dino", "./dino"),
        ("model /home/roe/clip", "model ./clip"),
        ("BERTScore@/home/roe/bert:9", "BERTScore@./bert:9"),
        ("/my data/a.txt: No such file. See docs/a.md.", "./a.txt: No such file. See docs/a.md."),
        ("Put '/home/roe/a' or /home/roe/b there.", "Put './a' or ./b there."),
    ],
)
def test_a_path_keeps_only_its_last_name(private, public):
    assert without_paths({private: [private, 1]}) == {public: [public, 1]}
    assert without_paths(public) == public


@pytest.mark.parametrize(
    "text", ["facebook/dinov2-small", "xe/0123", "https://example.org/a/b", "cats / dogs", "/"]
)
def test_other_text_stays(text):
    assert without_paths([text, f"See {text} here."]) == [text, f"See {text} here."]


def test_two_keys_never_become_one():
    with pytest.raises(CvlnmError, match="differ only in their folders"):
        without_paths({"CLIPScore@/a/clip": 1, "CLIPScore@/b/clip": 2})
