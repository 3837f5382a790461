import pytest

from cvlnm.data.captions import read_entries
from cvlnm.data.text import join_words, lacks_spaces, split_words
from cvlnm.settings.data import ColumnSettings

WORDS = {
    "A man\u2019s T-shirt - 3.5 m² 🐕!": "a man's t-shirt 3.5 m²",
    "Ein Fu\u00adßball im Cafe\u0301.": "ein fußball im café",
    "İki köpek": "iki köpek",
    "Кто-то кидає м'яч": "кто-то кидає м'яч",
    "\u200fسگ می\u200cدود": "سگ می\u200cدود",
    "ශ්\u200dරී ලංකා": "ශ්\u200dරී ලංකා",
    "दो कुत्ते दौड़ रहे हैं।": "दो कुत्ते दौड़ रहे हैं",
    "T셔츠를 입은 2명": "t셔츠를 입은 2명",
    "一只棕色的狗在草地上奔跑。": "一只 棕色 的 狗 在 草地 上 奔跑",
    "茶色の犬とボール": "茶色 の 犬 と ボール",
    "สุนัขสีน้ำตาลวิ่งบนสนามหญ้า": "สุนัข สี น้ำตาล วิ่ง บน สนาม หญ้า",
}


@pytest.mark.parametrize(("text", "words"), WORDS.items(), ids=range(len(WORDS)))
def test_words_are_neither_cut_apart_nor_run_together(text, words):
    assert split_words(text, "unicode") == words.split(" ")
    assert split_words(join_words(words.split(" "), "unicode"), "unicode") == words.split(" ")


@pytest.mark.parametrize("splitting", ["simple", "unicode", "characters"])
def test_invisible_signs_cut_no_word(splitting):
    persian, family = "\u0645\u06cc\u200c\u06a9", "\U0001f468\u200d\U0001f467"
    text = f"Fuß\u00adball\u200bwo\u2060rd \u200f{persian} {family}"
    assert split_words(text, splitting) == ["fußball", "word", persian]


def test_only_scripts_without_spaces_are_split_into_characters_and_written_without_spaces():
    words = split_words("2只Golden Retriever和ボール、วิ่ง", "characters")
    assert words == ["2", "只", "golden", "retriever", "和", "ボ", "ー", "ル", "วิ่", "ง"]
    assert join_words(words, "characters") == "2只golden retriever和ボールวิ่ง"
    assert join_words(["一只", "狗"], "simple") == "一只 狗"


def test_captions_that_need_a_segmenter_are_told_from_those_that_do_not():
    chinese, english = "一只棕色的狗在草地上奔跑。", "A sign that says 北京欢迎你 in red"
    assert lacks_spaces([chinese, "a dog"])
    assert not lacks_spaces([WORDS[chinese], english])
    assert not lacks_spaces([chinese, *[english] * 20])


def test_flickr8k_cns_token_file_is_read(tmp_path):
    file = tmp_path / "flickr8kzhc.caption.txt"
    file.write_text('a.jpg#zhc#0 两只狗, 一只猫\nb.jpg#zhc#0 "狗\na.jpg#zhc#1\t一只 狗\n', "utf-8")
    assert [(x.file, *x.references) for x in read_entries(file, ColumnSettings())] == [
        ("a.jpg", "两只狗, 一只猫"),
        ("b.jpg", '"狗'),
        ("a.jpg", "一只 狗"),
    ]
