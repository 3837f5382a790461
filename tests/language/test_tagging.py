import sys
from itertools import chain
from statistics import mean
from unittest.mock import Mock

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.language import tagging
from cvlnm.language.modules import module_of
from cvlnm.language.tagging import tag_captions
from cvlnm.settings.data import ModuleTable, TagSettings
from tests.helpers.toy_tagger import TOY_TAGS

SPACY = TagSettings(tagger="spacy")


def test_stanza_tags_from_a_file_across_batches(stanza_model, monkeypatch):
    monkeypatch.setattr(tagging, "STANZA_BATCH", 2)
    texts = ["a cat", "", "a red dog sleeps", "a cat", "a wet cat"]
    captions = [text.split() for text in texts]
    expected = [[TOY_TAGS[word] for word in caption] for caption in captions]
    assert tag_captions(captions, TagSettings(model=stanza_model)) == expected


def test_stanza_leaves_a_gpu_alone(stanza_model, monkeypatch):
    monkeypatch.setattr("stanza.pipeline.core.default_device", lambda: "cuda:99")
    assert tag_captions([["cat"]], TagSettings(model=stanza_model)) == [[TOY_TAGS["cat"]]]


def test_stanza_keeps_the_tokens_as_they_are(stanza_model):
    [tags] = tag_captions([["don't", ".", "t-shirt", "_"]], TagSettings(model=stanza_model))
    assert len(tags) == 4


def test_a_missing_or_wrong_stanza_file_is_named(tmp_path):
    pytest.importorskip("stanza")
    settings = TagSettings(model=str(tmp_path / "tagger.pt"))
    with pytest.raises(CvlnmError, match=r"tagger\.pt: no such file"):
        tag_captions([["dog"]], settings)
    (tmp_path / "tagger.pt").write_text("not a model")
    with pytest.raises(CvlnmError, match=r"cannot load .*tagger\.pt"):
        tag_captions([["dog"]], settings)


def test_a_folder_without_stanzas_models_is_named(tmp_path):
    pytest.importorskip("stanza")
    with pytest.raises(CvlnmError, match=f"no English tagger in {tmp_path}"):
        tag_captions([["dog"]], TagSettings(model=str(tmp_path)))


def test_a_failed_stanza_download_says_how_to_work_offline(monkeypatch):
    monkeypatch.setattr("stanza.Pipeline", Mock(side_effect=ConnectionError))
    with pytest.raises(CvlnmError, match="STANZA_RESOURCES_DIR"):
        tag_captions([["dog"]], TagSettings())


@pytest.mark.parametrize("library", ["stanza", "spacy"])
def test_a_missing_library_says_how_to_install_it(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(CvlnmError, match=f"pip install {library}"):
        tag_captions([["dog"]], TagSettings(tagger=library))


def test_a_repeated_caption_is_tagged_once(monkeypatch):
    tagger = Mock(return_value=[["NN"]])
    monkeypatch.setattr(tagging, "_spacy_tags", tagger)
    assert tag_captions([["dog"], [], ("dog",)], SPACY) == [["NN"], [], ["NN"]]
    assert tagger.call_args.args[0] == [("dog",)]


def test_spacy_gives_one_tag_a_token():
    captions = [["two", "dogs", "run", "on", "a", "sandy", "beach"], [], ["don't", "t-shirt"]]
    plain, empty, unsplit = tag_captions(captions, SPACY)
    assert plain == ["CD", "NNS", "VBP", "IN", "DT", "JJ", "NN"]
    assert (len(empty), len(unsplit)) == (0, 2)


@pytest.mark.parametrize(
    ("model", "fault"), [("absent_pipeline", "spacy download"), ("blank:en", "gives no tags")]
)
def test_an_unusable_spacy_pipeline_is_named(model, fault):
    with pytest.raises(CvlnmError, match=f"{model}.*{fault}"):
        tag_captions([["dog"]], TagSettings(tagger="spacy", model=model))


def test_spacy_mostly_gives_the_modules_that_corenlp_gives(shared_data):
    blocks = (shared_data / "pos" / "sick_corenlp.tsv").read_text("utf-8").strip().split("\n\n")
    rows = [[line.split("\t") for line in block.splitlines()] for block in blocks]
    # Lower case and no punctuation, as captions are when they reach the tagger.
    sentences = [[(w.lower(), tag) for w, tag in each if w[-1].isalnum()] for each in rows]
    found = tag_captions([[word for word, _ in sentence] for sentence in sentences], SPACY)
    table = ModuleTable()
    agreement = mean(
        module_of(ours, table) == module_of(theirs, table)
        for ours, (_, theirs) in zip(chain(*found), chain(*sentences), strict=True)
    )
    print(f"{agreement:.2%} of {sum(map(len, found))} tokens")
    assert agreement > 0.96
