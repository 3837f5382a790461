import textwrap
from collections import defaultdict
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from tests.data.test_data_sets import entries, files, png, shard, workspace  # noqa: F401

FIVE = [
    "A brown dog runs along the beach.",
    "Two people watch their dog play.",
    "The wet dog has a stick in its mouth.",
    "Dog playing in the waves by a pier.",
    "An animal at the sea.",
]
TEXT = "A plain card lies on a well-worn table in the middle of a bright room near the window."
LIST = "- A card lies here.\n- It is red."
FLICKR8K = Path(__file__).parents[3] / "shared/data/flickr8k/Flickr8k.token.txt"


def captions(*texts, **columns):
    for number, text in enumerate(texts):
        files({f"{number:04}.png": b"", f"{number:04}.txt": text.encode()})
    return [entry.references for entry in entries("set", **columns)]


@pytest.mark.parametrize("case", [str, str.lower])
@pytest.mark.parametrize("stop", ["", "."])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_five_lines_are_five_captions(case, stop, end):
    five = [case(text).replace(".", stop) for text in FIVE]
    assert captions(end.join(five) + end) == [five]


@pytest.mark.parametrize("width", [20, 30, 40, 72])
@pytest.mark.parametrize("text", [TEXT, f"{TEXT} It is red and has a tear in one of its corners."])
def test_a_wrapped_text_is_one_caption(text, width):
    assert captions(textwrap.fill(text, width), "A card.") == [[text], ["A card."]]


def test_wrapped_chinese_gains_no_spaces():
    text = "一只棕色的狗在海边的沙滩上奔跑、嘴里叼着一根木棍。"
    assert captions(textwrap.fill(text, 10)) == [[text]]


def test_a_list_under_its_introduction_is_one_caption():
    assert captions("The photo shows:\n- a card\n- a table") == [
        ["The photo shows: - a card - a table"]
    ]


def test_a_shard_is_read_as_a_folder_is():
    assert entries(shard({"png": png(1), "txt": textwrap.fill(TEXT, 40)}))[0].references == [TEXT]


@pytest.mark.parametrize(
    "texts",
    [
        [LIST],
        ["Here are two captions:\n1. A card.\n2. A red card."],
        [f"{TEXT}\n\nThe light is soft."],
        [f"{TEXT} It is red.\nThe light is soft."],
        ["A card lies here.\nIt is red."],
        ["A dog runs\nacross a wide field of green grass."],
        ["ein brauner hund läuft über eine\ngrüne wiese neben einem kleinen\nbach"],
        ["\n".join(textwrap.fill(text, 60) for text in [*FIVE, TEXT])],
        [textwrap.fill(TEXT, 40), "\n".join(FIVE)],
    ],
)
def test_lines_that_could_be_either_are_refused(texts):
    with pytest.raises(CvlnmError, match=r"0000\.txt: its lines could be .* Set columns\.lines"):
        captions(*texts)


def test_the_setting_decides():
    assert captions(LIST, lines="separate") == [["A card lies here.", "It is red."]]
    assert captions("\n\n".join(FIVE), lines="joined") == [[" ".join(FIVE)]]


@pytest.mark.skipif(not FLICKR8K.exists(), reason="Flickr8k is not here")
def test_real_captions_are_told_from_their_wrapped_text():
    photos = defaultdict(list)
    for line in FLICKR8K.read_text().splitlines()[:1500]:
        photos[line.partition("#")[0]].append(" ".join(line.split()[1:]))
    assert captions(*map("\n".join, photos.values())) == list(photos.values())
    texts = [" ".join(five) for five in photos.values()]
    assert captions(*(textwrap.fill(text, 72) for text in texts)) == [[text] for text in texts]
