import pytest

from cvlnm.errors import CvlnmError
from cvlnm.language.tagging import tag_captions
from cvlnm.settings.data import TagSettings

CONLLU = TagSettings(tagger="conllu")


def row(index, form, tag):
    return "\t".join([str(index), form, "_", "X", tag, *"_____"]) + "\n"


def sentence(text):
    words = [word.rsplit("/", 1) for word in text.split()]
    return "".join(row(index, *word) for index, word in enumerate(words, 1)) + "\n"


@pytest.fixture
def tag(tmp_path):
    def tag(content, *captions, encoding="utf-8"):
        path = tmp_path / "tags.conllu"
        path.write_bytes(content.encode(encoding))
        tags = tag_captions([caption.split() for caption in captions], CONLLU, path)
        return [" ".join(each) for each in tags]

    return tag


@pytest.mark.parametrize(
    ("words", "caption", "tags"),
    [
        ("A/DT Dog/NN ,/, asleep/JJ ./.", "a dog asleep", "DT NN JJ"),
        ("red/JJ t-shirt/NN", "red t shirt", "JJ NN NN"),
        ("two/CD -/HYPH wheeled/JJ cart/NN", "two-wheeled cart", "JJ NN"),
        ("man/NN 's/POS hat/NN", "mans hat", "NN NN"),
        ("man/NN 's/POS hat/NN", "man s hat", "NN POS NN"),
        ("man's/NN hat/NN", "man 's hat", "NN NN NN"),
        ("cat/NN -LRB-/-LRB- wet/JJ -RRB-/-RRB-", "cat wet", "NN JJ"),
        ("cup/NN &/CC mug/NN", "cup & mug !", "NN CC NN SYM"),
        ("Cafe\u0301/NN", "café", "NN"),
        ("cat/NN", "?", "SYM"),
    ],
)
def test_words_align_however_they_are_divided(tag, words, caption, tags):
    assert tag(sentence(words), caption) == [tags]


def test_sentences_match_in_any_order_and_by_their_division(tag):
    content = sentence("unused/JJ") + sentence("across/IN") + sentence("a/DT cross/NN")
    assert tag(content, "a cross", "", "across", "a cross") == ["DT NN", "", "IN", "DT NN"]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_comments_ranges_and_empty_nodes_are_skipped(tag, encoding, newline):
    rows = [row("1-2", "it's", "_"), row(1, "it", "PRP"), row(2, "'s", "VBZ")]
    rows += [row("2.1", "very", "_"), row(3, "wet", "JJ")]
    content = ("# text = it's wet\n" + "".join(rows)).rstrip().replace("\n", newline)
    assert tag(content, "it s wet", encoding=encoding) == ["PRP VBZ JJ"]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (sentence("a/DT cat/NN"), 'no sentence for the caption "a dog"'),
        ("", "no sentence"),
        (sentence("a/DT dog/_"), 'line 2: "dog" has no XPOS'),
        (row(1, "a", "DT") + "2\tdog\tNN\n", "line 2: .* has 3"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tag, content, fault):
    with pytest.raises(CvlnmError, match=f"tags.conllu.*{fault}"):
        tag(content, "a dog")


def test_another_encoding_is_refused(tag):
    with pytest.raises(CvlnmError, match="Save it as UTF-8"):
        tag(sentence("dog/NN"), "dog", encoding="utf-16")


def test_the_file_must_be_given_and_exist(tmp_path):
    for path in (None, tmp_path / "absent.conllu"):
        with pytest.raises(CvlnmError, match=r"data\.conllu"):
            tag_captions([["dog"]], CONLLU, path)
