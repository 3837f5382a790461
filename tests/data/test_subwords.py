import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import Photo
from cvlnm.data.subwords import learn_tokenizer, pretrained_tokenizer
from cvlnm.data.text import split_words, tokenize
from cvlnm.data.vocabulary import END, FIRST_PIECE, UNK, Subwords, Vocabulary
from cvlnm.decoding.explanation import explain
from cvlnm.decoding.passes import Captions
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.files.text import read_json, write_json
from tests.helpers.toys import toy_images, toy_model

TEXTS = ["A man's T-shirt is red.", "A red dog, and a man.", "The dog is in a red shirt!"]


def learned(splitting="simple", as_written=True):
    return Subwords(learn_tokenizer(TEXTS, 280, 2), 280, splitting, as_written)


VOCABULARY = learned()


def rows_of(texts, max_words=40):
    rows = target_rows(list(map(VOCABULARY.encode_text, texts)), END, max_words)
    return torch.from_numpy(rows).long()


@pytest.mark.parametrize(
    "text", [*TEXTS, "¿Qué? 一只狗。🐕 किताब", "<end> <unk>", " ".join(TEXTS * 30)], ids=range(6)
)
def test_any_caption_comes_back_as_it_was_written(text):
    ids = VOCABULARY.encode_text(text)
    assert min(ids) >= FIRST_PIECE
    assert VOCABULARY.decode([*ids, END, *ids]) == text


def test_a_paragraph_is_put_on_one_line_and_may_lose_its_case_and_punctuation():
    photo = Photo(0, "", "train", [text := " A dog.\r\n\nIt runs! "], [tokenize(text)])
    for vocabulary, expected in (learned(), "A dog. It runs!"), (learned(as_written=False), None):
        (ids,) = vocabulary.reference_ids(photo)
        assert vocabulary.decode(ids) == (expected or "a dog it runs")


def test_half_a_character_and_control_bytes_are_never_written():
    assert VOCABULARY.decode(VOCABULARY.encode_text("a\x1b 狗")[:-1]) == "a"


def test_its_file_holds_all_of_it_and_is_the_same_each_time(tmp_path):
    learned("unicode", as_written=False).save(file := tmp_path / "vocabulary.json")
    loaded = Vocabulary.load(file)
    assert (loaded.tokens_are_words, loaded.splitting, loaded.as_written) == (0, "unicode", 0)
    assert loaded.record() == learned("unicode", as_written=False).record() != learned().record()
    assert loaded.encode_text(TEXTS[0]) == VOCABULARY.encode_text(TEXTS[0])

    stored = read_json(file)
    stored["subwords"]["tokenizer"]["model"] = {}
    for content, message in (stored, "cannot be used"), (stored | {"format": 3}, "Upgrade"):
        write_json(file, content)
        with pytest.raises(CvlnmError, match=f"vocabulary.json.*{message}"):
            Vocabulary.load(file)


def test_each_word_is_spelt_by_its_own_pieces():
    def spelt(text, words=None):
        ids = VOCABULARY.encode_text(text)
        spelling = VOCABULARY.spelling(ids, words)
        return [(word, VOCABULARY.decode([ids[at] for at in places])) for word, places in spelling]

    words = ["Zebra's", "T-shirt", "狗", "किताबें"]
    assert spelt('"Zebra\'s T-shirt," 狗。किताबें!') == list(zip(words, words, strict=True))
    assert spelt("A T-shirt.", ["a", "t", "shirt"]) == [("a", "A"), ("t", "T"), ("shirt", "shirt")]
    assert spelt("A T-shirt.", ["a", "tshirt"]) == [("a", "A"), ("tshirt", "T-shirt")]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.integers(FIRST_PIECE, len(VOCABULARY) - 1), max_size=20))
def test_whatever_a_model_writes_has_pieces_for_each_word(ids):
    spelling = VOCABULARY.spelling(ids)
    assert all(places and word in VOCABULARY.decode(ids) for word, places in spelling)
    assert (firsts := [places[0] for _, places in spelling]) == sorted(firsts)


@pytest.mark.parametrize("ending", ["", " END"])
def test_the_reward_counts_words_and_not_pieces(ending):
    photos = [Photo(0, "", "train", [text, "A cat."], [["its", "own"]] * 2) for text in TEXTS]
    captions = ["a MAN'S t-shirt, okapi gnu okapi", "A red dog!", "..."]
    _, expected = Cider().compute_score(
        {
            i: [" ".join(tokenize(x)) + ending for x in own.references]
            for i, own in enumerate(photos)
        },
        {i: [" ".join(tokenize(caption)) + ending] for i, caption in enumerate(captions)},
    )
    scores = TokenScorer(photos, VOCABULARY, bool(ending))(np.arange(3), rows_of(captions))
    assert scores.tolist() == pytest.approx(expected, abs=1e-12)
    assert min(expected[:2]) > 0


def test_an_explanation_is_of_words_with_the_mean_attention_of_their_pieces():
    model, images = toy_model(words=VOCABULARY.words, max_words=41), toy_images([4])
    captions = Captions(rows_of(["A zebra."]), rows_of(['"Red T-shirt," 狗。']))
    (by_piece,) = explain(model, images, captions)
    model.vocabulary = VOCABULARY
    (own,) = explain(model, images, captions)
    assert [word.word for word in own.final] == ["Red", "T-shirt", "狗"]
    assert "".join(x.before + x.word + x.after for x in own.final) == '"Red T-shirt," 狗。'
    dog = by_piece.final[-6:-3]  # Both it and its full stop have three bytes.
    assert own.final[2].regions == pytest.approx(np.mean([x.regions for x in dog], 0))
    on_draft = np.mean([x.draft for x in dog], 0)
    _, (_, zebra) = VOCABULARY.spelling(captions.draft[0].tolist())
    assert own.final[2].draft[2] == pytest.approx(on_draft[1:][zebra].sum())
    assert (len(own.final[2].draft), sum(own.final[2].draft)) == (4, pytest.approx(1))


def test_a_language_models_tokenizer_keeps_its_ids(tmp_path):
    from transformers import GPT2Config, PreTrainedTokenizerFast

    theirs = PreTrainedTokenizerFast(
        tokenizer_object=learn_tokenizer(TEXTS, 270, 1), eos_token="<|endoftext|>"
    )
    theirs.save_pretrained(tmp_path / "whole")
    Subwords(pretrained_tokenizer(tmp_path / "whole"), "whole").save(file := tmp_path / "own.json")
    ours = Vocabulary.load(file)
    assert len(ours) == len(theirs) + 4
    assert ours.encode_text(TEXTS[0]) == [i + 4 for i in theirs.encode(TEXTS[0])]
    assert ours.decode(ours.encode_text("a <|endoftext|>")) == "a <|endoftext|>"
    assert ours.words_of([UNK, *ours.encode_text("A dog"), theirs.eos_token_id + 4]) == (
        split_words("a dog", "simple")
    )
    GPT2Config().save_pretrained(tmp_path / "bare")
    with pytest.raises(CvlnmError, match=r"bare .*Set corpus\.subwords"):
        pretrained_tokenizer(tmp_path / "bare")
