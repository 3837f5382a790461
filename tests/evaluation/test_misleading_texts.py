"""Texts that would get a misleading score: other languages, and a decoder's marker tokens."""

import json
import unicodedata
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import make_corpus
from cvlnm.files.text import write_json
from tests.helpers.published import cvlnm, refusal

ENGLISH = ["a brown dog runs home", "one cat sleeps on sofas"]
GERMAN = ["Ein Hund läuft über die Wiese", "Eine Katze liegt auf dem Sofa"]
SINHALA = ["සුදු බල්ලෙක් තණකොළ මත දුවයි", "රතු බසයක් පාරේ නවතා ඇත"]
COMMANDS = {
    "score": ("score", "ours.json"),
    "compare": ("compare", "ours.json", "ours.json"),
    "agreement": ("score", "ours.json", "--agreement"),
}


@pytest.fixture(params=COMMANDS)
def command(request, workspace, monkeypatch):
    """Saves the texts, and gives the arguments that score them."""
    monkeypatch.setattr("cvlnm.evaluation.agreement.RESAMPLES", 5)

    def save(captions, references):
        for name, texts in (("ours.json", captions), ("refs.json", references)):
            records = [
                {"image": f"{n}.jpg", "caption": x, "rating": n} for n, x in enumerate(texts)
            ]
            write_json(Path(name), records)
        return *COMMANDS[request.param], "--references=refs.json", "--json"

    return save


def scored(*arguments):
    output = json.loads(cvlnm(*arguments))
    return output.get("scores") or output["agreement"]


def unfinished(texts):
    return [f"{texts[0]} in", texts[1].rpartition(" ")[0].rpartition(" ")[0]]


@pytest.mark.parametrize("texts", [GERMAN, SINHALA])
def test_references_in_another_language_get_no_english_step(command, texts):
    arguments = command(unfinished(texts), texts)
    assert "--language" in refusal(*arguments)
    for flag in ("--language=de", "--tokenizer=unicode"):
        scores = scored(*arguments, flag)
        assert "ROUGE_L" in scores and "bad_endings" not in scores
    assert "bad_endings" in scored(*arguments, "--language=en", "--tokenizer=simple")


def test_captions_in_another_language_than_their_references(command, caplog):
    arguments = *command([f"{GERMAN[0]} dog in", GERMAN[1]], ENGLISH), "--tokenizer=simple"
    assert "bad_endings" not in scored(*arguments)
    assert "ours.json are not in English" in caplog.text
    assert "bad_endings" in scored(*arguments, "--language=en")


def test_ptb_refuses_references_whose_letters_it_drops():
    with pytest.raises(CvlnmError, match="drops letters from 2 of 4 references"):
        make_corpus({1: "a"}, {1: SINHALA + ENGLISH}, "ptb")
    sound = [
        *(unicodedata.normalize("NFD", text) for text in GERMAN),
        "İstanbul'da bir kedi",
        "Собака бежит",
        "½ a café ❤️",
        "con chó đang chạy",
    ]
    assert make_corpus({1: SINHALA[0]}, {1: sound}, "ptb")[0].references[0] == GERMAN[0].lower()


@pytest.mark.parametrize(
    "marked",
    [
        "<start> {} <end> <pad> <pad>",
        "</s>{}</s>",
        "[CLS] {} [SEP]",
        "{}<|endoftext|>",
        "startseq {} endseq",
        "{} <EOS>",
        "{}<end_of_turn>",
    ],
)
def test_markers_of_the_ends_are_removed_and_named(command, caplog, marked):
    plain = scored(*command(unfinished(ENGLISH), ENGLISH), "--tokenizer=simple")
    captions, references = ([marked.format(x) for x in y] for y in (unfinished(ENGLISH), ENGLISH))
    for own in (ENGLISH, references):
        assert scored(*command(captions, own), "--tokenizer=simple") == plain
    assert f"{marked.split('}')[1].split()[0]} in 2" in caplog.text


def test_an_unknown_word_stays_a_wrong_word_and_is_named(run_score, caplog):
    captions = [{"image": "a.jpg", "caption": "a <unk> runs home"}]
    scores = run_score(captions, {"a.jpg": "a dog runs home"})["scores"]
    assert scores["Bleu_1"] == pytest.approx(3 / 4)
    assert "<unk> in 1" in caplog.text


def test_words_after_an_end_marker_are_refused(command):
    arguments = command(["a dog <end> dog dog", "a cat"], ENGLISH)
    assert "record 1: the caption has words on both sides of a marker (<end>)" in refusal(
        *arguments
    )
