"""The drafter `language-model`, against transformers itself."""

from copy import deepcopy

import pytest
import torch
from torch.nn import functional as F

from cvlnm.data.subwords import pretrained_tokenizer
from cvlnm.data.vocabulary import END, FIRST_PIECE, PAD, UNK, Subwords, Vocabulary
from cvlnm.decoding.explanation import explain
from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import greedy
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.language_model import Probe
from cvlnm.models.pretrained import bos_and_eos, load_pretrained
from cvlnm.models.products import one_pass
from cvlnm.settings import Settings
from cvlnm.settings.model import ModelSettings
from cvlnm.training.learner import Learner
from tests.helpers.language_models import (
    language_model,
    network,
    save_language_model,
    tokenizer,
    trained_a_little,
)
from tests.helpers.toy_training import CPU
from tests.helpers.toys import PHOTOS, WIDTH, in_order, toy_batch, toy_images, toy_objective

both_joins = pytest.mark.parametrize("join", ["prefix", "cross-attention"])


def check_logits(pretrained):
    Probe.of(pretrained).check_network(pretrained)


def our_logits(model, batch):
    context = model.eval().drafter.prepare(batch.images)
    return in_order(teacher_force(model.drafter, context, batch.rows(), batch.words))


def their_logits(original, model, batch):
    """One caption at a time, as a plain text after its prefix, less each token's mean logit."""
    (bos, eos), drafter = bos_and_eos(original.config), model.drafter
    ids, embed = (
        torch.tensor([eos] * FIRST_PIECE + [*model.vocabulary.pieces]),
        original.get_input_embeddings(),
    )
    (regions,), logits = drafter.encoder(batch.images), []
    for image, words in zip(batch.rows().image, batch.words, strict=True):
        if count := int((words != PAD).sum()):
            prefix = [drafter.prefix(regions, batch.images)[image]] if drafter.prefix else []
            text = torch.cat([embed(torch.tensor([bos])), *prefix, embed(ids[words[: count - 1]])])
            logits.append(original(inputs_embeds=text[None]).logits[0, -count:])
    whole = torch.cat(logits)
    return (whole - whole.mean(1, keepdim=True))[:, ids]


def assert_same_logits(original, join, vocabulary=None, atol=1e-4):
    model = language_model(deepcopy(original), join, vocabulary=vocabulary)
    model.start_from_frequencies((batch := toy_batch(model, torch.float32)).words)
    with torch.no_grad():
        ours, theirs = our_logits(model, batch), their_logits(original, model, batch)
    eos = bos_and_eos(original.config)[1]
    written = [END] + [i for i, x in enumerate(model.vocabulary.pieces, FIRST_PIECE) if x != eos]
    torch.testing.assert_close(ours[:, written], theirs[:, written], atol=atol, rtol=0)
    mass = ours.double().softmax(1)[:, written].sum(1)  # fp32 would round 50,000 shares.
    torch.testing.assert_close(mass.float(), torch.ones(len(ours)))
    return model, batch, ours


@both_joins
@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_its_logits_are_those_of_transformers(kind, join):
    assert_same_logits(network(kind), join)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M", "distilbert/distilgpt2"])
def test_a_real_models_logits_are_those_of_transformers_and_survive_bf16(name):
    original, every_piece = load_pretrained(name), Subwords(pretrained_tokenizer(name), name)
    for join in ("prefix", "cross-attention"):
        model, batch, exact = assert_same_logits(original, join, every_piece, atol=1e-3)
    with torch.no_grad(), one_pass(model, torch.bfloat16):
        rounded = our_logits(model, batch).float().log_softmax(1)
    assert F.kl_div(rounded, exact.softmax(1), reduction="batchmean") < 0.005
    check_logits(original)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    [
        "gemma",
        "gemma3_text",
        "gpt_neox",
        "mistral",
        "olmo2",
        "opt",
        "phi",
        "phi3",
        "qwen2",
        "qwen3",
    ],
)
def test_the_other_types_that_the_manual_names(kind):
    check_logits(network(kind))
    assert_same_logits(network(kind), "prefix")


@pytest.mark.slow
def test_cross_attention_in_thirty_blocks_learns_steadily():
    name = "HuggingFaceTB/SmolLM2-135M"
    given = {"name": name, "join": "cross-attention", "tuning": "frozen"}
    settings = ModelSettings(drafter="language-model", deliberate=False, language_model=given)
    pieces = Subwords(pretrained_tokenizer(name), name).seen_in(PHOTOS)
    torch.manual_seed(0)
    model = CaptionModel(settings, pieces, [], WIDTH, 8, {}, None, load_pretrained(name))
    learner = Learner(model, toy_objective("xe", model), CPU)
    losses = [learner.step(toy_batch(model, torch.float32), 1e-3)["loss"].item() for _ in range(6)]
    assert losses == sorted(losses, reverse=True)


def test_its_gradients_are_those_of_transformers():
    original = network("llama").double()
    model = language_model(deepcopy(original), tuning="whole").double()
    batch, gradients = toy_batch(model), []
    for logits, layers in (
        (our_logits(model, batch), model.drafter.layers.network.layers),
        (their_logits(original, model, batch), original.model.layers),
    ):
        loss = logits[:, END:].log_softmax(1)[:, 1].sum()
        weights = [*layers.parameters(), *model.drafter.prefix.parameters()]
        gradients.append(torch.autograd.grad(loss, weights))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)  # Its norms compute in fp32.


@pytest.mark.parametrize(
    ("join", "tuning", "stage"),
    [("prefix", "frozen", "xe"), ("cross-attention", "lora", "scst"), ("prefix", "whole", "scst")],
)
def test_what_trains(join, tuning, stage):
    model = trained_a_little(language_model("gpt2", join, tuning, deliberate=True))
    before = deepcopy(model.state_dict())
    learner = Learner(model, toy_objective(stage, model), CPU)
    learner.step(toy_batch(model, torch.float32), 0.01)
    still = {name for name, x in model.state_dict().items() if x.equal(before[name])}
    parts = ("drafter.layers.", "drafter.embedding.", "drafter.output.")
    pretrained = {name for name in before if name.startswith(parts) and "lora_" not in name}
    assert still == (set() if tuning == "whole" else pretrained)
    assert any("lora_" in name for name in before) == (tuning == "lora")


@pytest.mark.parametrize(("kind", "join"), [("gpt2", "prefix"), ("llama", "cross-attention")])
def test_its_folder_needs_nothing_else(kind, join, tmp_path):
    source = save_language_model(tmp_path / "source", kind)
    model = trained_a_little(language_model(load_pretrained(source), join))
    source.rename(tmp_path / "gone")
    model.save(folder := tmp_path / "model")
    assert str(tmp_path) not in (folder / "language_model.json").read_text()
    loaded, batch = CaptionModel.load(folder), toy_batch(model, torch.float32)
    assert our_logits(loaded, batch).equal(our_logits(model, batch))

    config = read_json(folder / "language_model.json")
    write_json(folder / "language_model.json", config | {"model_type": "mamba"})
    with pytest.raises(CvlnmError, match=r"language_model\.json cannot be used.*recurrent"):
        CaptionModel.load(folder)


def test_cross_attention_says_where_each_word_looked():
    model, images = language_model("llama", "cross-attention"), toy_images(dtype=torch.float32)
    first = explain(model, images, describe(model, images, greedy))[0].draft[0]
    assert (len(first.regions), sum(first.regions)) == (3, pytest.approx(1))


def test_only_the_pieces_of_the_captions_are_kept_and_known_ones_keep_their_ids(tmp_path):
    whole = Subwords(tokenizer(), "toy")
    whole.seen_in(PHOTOS[:1]).save(tmp_path / "vocabulary.json")
    few = Vocabulary.load(tmp_path / "vocabulary.json")
    more = whole.seen_in(PHOTOS, few.pieces)
    assert len(few) == FIRST_PIECE + 7
    assert more.encode_text("a red dog") == few.encode_text("a red dog")
    assert UNK in few.encode_text("a grass")
    assert more.decode(more.encode_text("a grass")) == "a grass"


def test_a_model_that_would_be_computed_wrongly_is_refused(tmp_path):
    check_logits(network("llama"))
    with pytest.raises(ValueError, match="would not compute as transformers does"):
        check_logits(network("granite", logits_scaling=4.0))
    with pytest.raises(CvlnmError, match="reads 8 tokens at once"):
        language_model(network("gpt2", max_position_embeddings=8))
    config = read_json(file := save_language_model(tmp_path) / "config.json")
    for changes, fault in (
        ({"num_hidden_layers": 3}, "lacks the weight"),
        ({"model_type": None}, "gives a model_type"),
        ({"model_type": "t5"}, "no causal language model"),
        ({"model_type": "bloom"}, "does not use the attention interface"),
    ):
        write_json(file, config | changes)
        with pytest.raises(ValueError, match=fault):
            load_pretrained(tmp_path)


def test_the_corpus_is_written_in_its_pieces():
    model = {"drafter": "language-model", "language_model": {"name": "./mine"}}
    corpus = Settings(model=model).corpus
    assert (corpus.subwords, corpus.seen_pieces) == ("./mine", True)
    with pytest.raises(ValueError, match=r"corpus\.subwords is 4000\. Make them the same"):
        Settings(model=model, corpus={"subwords": 4000})
