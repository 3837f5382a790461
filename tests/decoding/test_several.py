"""Several captions and constraints, against going through every caption of a toy model."""

from collections import Counter
from copy import deepcopy
from functools import cache

import pytest
import torch

from cvlnm.data.subwords import learn_tokenizer
from cvlnm.data.vocabulary import END, PAD, Subwords, before_end
from cvlnm.decoding.drawing import apply_sampling_settings
from cvlnm.decoding.ensemble import Ensemble
from cvlnm.decoding.passes import describe, search_for
from cvlnm.decoding.several import Sampler
from cvlnm.errors import CvlnmError
from cvlnm.language.ngrams import NgramIdf
from cvlnm.settings.decoding import DecodingSettings, SampleSettings
from tests.decoding.test_search import every_caption, one_image
from tests.helpers.toys import toy_images, toy_model
from transcription import decoding as plain

MODEL, IMAGES = toy_model(words="abc", max_words=4, sharpen=2.5), toy_images()
CAPTIONS = every_caption(MODEL)
WIDE = {"beam": 4**4}
CONSTRAINTS = [
    {},
    {"prefix": "C, b"},
    {"min_length": 3, "no_repeat": 1},
    {"prefix": "a a", "min_length": 3, "no_repeat": 2},
]


def samples(decoding=(), model=MODEL, images=IMAGES, photos=None, **settings):
    sampler = Sampler(model, DecodingSettings(**dict(decoding)), SampleSettings(**settings))
    return sampler(images, sampler.draws(photos or range(len(images.mask))))


@cache
@torch.no_grad()
def plain_steps(image, draft=None):
    """Log-probabilities [captions, position, word], of the drafter or after a draft."""
    decoder = plain.drafter_of(MODEL, one_image(IMAGES, image), len(CAPTIONS), False)
    if draft:
        decoder = plain.deliberator_of(MODEL, decoder, torch.tensor([draft]))
    return plain.follow(decoder, CAPTIONS)[0].log_softmax(2)


def plain_totals(image, draft=None):
    steps = plain_steps(image, draft if draft is None else tuple(draft.tolist()))
    return (steps.gather(2, CAPTIONS[..., None])[..., 0] * (CAPTIONS != PAD)).sum(1)


def obeys(caption, prefix="", min_length=0, no_repeat=0):
    words = MODEL.vocabulary.words_of(caption.tolist())
    runs = [tuple(words[i : i + no_repeat]) for i in range(len(words) - no_repeat + 1)]
    repeats = no_repeat and len(set(runs)) < len(runs)
    begins = " ".join(words).startswith(prefix.lower().replace(",", ""))
    return begins and len(words) >= min_length and not repeats


def ranks(totals, constraints, length_penalty=0):
    allowed = torch.tensor([obeys(caption, **constraints) for caption in CAPTIONS])
    return (totals / (CAPTIONS != PAD).sum(1) ** length_penalty).where(allowed, -torch.inf)


@pytest.mark.parametrize("length_penalty", [0, 1.5])
@pytest.mark.parametrize("constraints", CONSTRAINTS, ids=str)
def test_the_n_best_are_those_of_all_captions(constraints, length_penalty):
    decoding = WIDE | constraints | {"length_penalty": length_penalty}
    found = samples(decoding, method="beam", count=5)
    for image, (drafts, finals, totals) in enumerate(zip(*found, strict=True)):
        draft = CAPTIONS[ranks(plain_totals(image), constraints, length_penalty).argmax()]
        assert (drafts == draft).all()
        expected = plain_totals(image, draft)
        best = ranks(expected, constraints, length_penalty).topk(5).indices
        assert torch.equal(finals, CAPTIONS[best])
        torch.testing.assert_close(totals, expected[best])
    alone = describe(MODEL, IMAGES, search_for(MODEL, DecodingSettings(**decoding)))
    assert torch.equal(alone.final, found.final[:, 0])


def test_the_best_caption_fills_up_where_there_are_too_few():
    (found, *_) = samples({"prefix": "a b c"}, method="beam", count=6).final
    assert len(found[:4].unique(dim=0)) == 4
    assert (found[4:] == found[0]).all()


@pytest.mark.parametrize("constraints", CONSTRAINTS[:2], ids=str)
def test_each_diverse_caption_is_the_best_after_its_penalties(constraints):
    found = samples(WIDE | constraints, method="diverse", count=4, diversity=0.9)
    for image, (drafts, finals, totals) in enumerate(zip(*found, strict=True)):
        expected = plain_totals(image, drafts[0])
        scores = ranks(expected, constraints)
        for final, total in zip(finals, totals, strict=True):
            assert torch.equal(final, CAPTIONS[scores.argmax()])
            torch.testing.assert_close(total, expected[scores.argmax()])
            scores -= 0.9 * ((final == CAPTIONS) & (final != PAD)).sum(1)
    assert not torch.equal(found.final, samples(WIDE | constraints, method="beam", count=4).final)


def plainly_narrowed(probabilities, temperature=1.0, top_k=None, top_p=1.0):
    tempered = {word: p ** (1 / temperature) for word, p in enumerate(probabilities) if p}
    likeliest, kept = sorted(tempered, key=tempered.get, reverse=True)[:top_k], {}
    for word in likeliest:
        if sum(kept.values()) < top_p * sum(map(tempered.get, likeliest)):
            kept[word] = tempered[word]
    return [kept.get(word, 0) / sum(kept.values()) for word in range(len(probabilities))]


@pytest.mark.parametrize(
    "settings",
    [{"top_k": 1}, {"top_k": 99}, {"top_p": 1e-9}, {"top_p": 0.8}, {"top_k": 4, "top_p": 0.7}],
    ids=str,
)
def test_top_k_and_the_nucleus_keep_the_right_words(settings):
    settings, generator = settings | {"temperature": 1.4}, torch.Generator().manual_seed(0)
    scores = 2 * torch.randn(20, 9, generator=generator).double()
    scores[:, :2] = -torch.inf
    expected = [plainly_narrowed(row, **settings) for row in scores.exp().tolist()]
    found = apply_sampling_settings(scores, SampleSettings(**settings)).softmax(1)
    torch.testing.assert_close(found, scores.new_tensor(expected))


def test_whole_captions_follow_their_distribution(monkeypatch):
    monkeypatch.setattr("cvlnm.decoding.drawing.SAMPLES_AT_ONCE", 1500)
    monkeypatch.setattr("cvlnm.decoding.several.SAMPLES_AT_ONCE", 1500)
    model = deepcopy(MODEL)
    model.deliberator = None
    settings = {"temperature": 0.8, "top_p": 0.9}
    found = samples({"min_length": 2}, model, one_image(IMAGES, 0), count=3000, **settings)
    counts = Counter(map(tuple, found.final[0].tolist()))
    totals = dict(zip(map(tuple, CAPTIONS.tolist()), plain_totals(0).tolist(), strict=True))
    for caption, steps in zip(CAPTIONS.tolist(), plain_steps(0, None).exp(), strict=True):
        chance = 1
        for position, word in enumerate(filter(None, caption)):
            steps[position, : END + (position < 2)] = 0
            chance *= plainly_narrowed(steps[position].tolist(), **settings)[word]
        assert counts[tuple(caption)] / 3000 == pytest.approx(chance, abs=0.08 * chance**0.5)
    expected = [totals[tuple(caption)] for caption in found.final[0].tolist()]
    assert found.log_probability[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("constraints", CONSTRAINTS[1:], ids=str)
def test_each_sample_revises_its_own_draft_within_the_constraints(constraints):
    found = samples(constraints, count=4, temperature=2)
    assert all(obeys(x, **constraints) for x in torch.cat(found[:2]).flatten(0, 1))
    assert len(found.draft[0].unique(dim=0)) > 1
    for draft, final, total in zip(*(x[0] for x in found), strict=True):
        torch.testing.assert_close(total, plain_totals(0, draft)[(final == CAPTIONS).all(1)][0])


@pytest.mark.parametrize("method", ["random", "beam", "diverse"])
def test_samples_depend_on_neither_the_batch_nor_fixed_shapes(method):
    model = Ensemble([toy_model(drafter=x, sharpen=3) for x in ("att2in", "updown")])
    how = {"decoding": {"beam": 2, "no_repeat": 2}, "model": model, "method": method, "count": 3}
    together = samples(photos=[7, 8, 9], **how)
    torch.testing.assert_close(
        samples(images=IMAGES._replace(fixed=True), photos=[7, 8, 9], **how), together
    )
    alone = samples(images=one_image(IMAGES, 1, 1), photos=[8], **how)
    torch.testing.assert_close([x[0] for x in alone], [x[1] for x in together])


def test_the_seed_and_the_photo_decide_the_draws_and_the_count_only_adds():
    first = samples(count=3).final
    assert torch.equal(samples(count=2).final, first[:, :2])
    assert not torch.equal(samples(count=3, seed=1).final, first)
    assert not torch.equal(samples(count=3, photos=[3, 4, 5]).final, first)


def test_consensus_chooses_within_the_constraints(monkeypatch):
    monkeypatch.setattr(MODEL, "idf", NgramIdf.among(CAPTIONS, [1] * len(CAPTIONS)))
    for constraints in CONSTRAINTS[1:]:
        search = search_for(MODEL, DecodingSettings(consensus=8, **constraints))
        assert all(obeys(x, **constraints) for x in torch.cat(describe(MODEL, IMAGES, search)))


def test_a_prefix_of_subwords_stays_as_written_and_its_last_word_ends():
    vocabulary = Subwords(learn_tokenizer(["A dog runs."] * 3, 270, 2), 270)
    model = toy_model(False, "att2in", vocabulary.words, max_words=8)
    model.vocabulary, (letter,) = vocabulary, vocabulary.encode_text("s")
    model.drafter.output.bias.data[letter] = 30
    prefix = vocabulary.encode_text("A dog")
    for ids in samples({"prefix": " A  dog "}, model, count=2).final.flatten(0, 1).tolist():
        assert ids[: len(prefix)] == prefix
        assert vocabulary.words_of(ids)[:2] == ["a", "dog"]
        assert before_end(ids)[len(prefix) + 1 :][:1] in ([letter], [])


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"prefix": "a zebra"}, "vocabulary lacks zebra"),
        ({"prefix": "?!"}, "has no word"),
        ({"prefix": "a b c a"}, "leaves no room"),
        ({"min_length": 5}, "at most 4"),
        ({"min_length": 4, "no_repeat": 1}, "at most 3"),
    ],
)
def test_constraints_that_no_caption_meets_are_refused(constraints, message):
    with pytest.raises(CvlnmError, match=message):
        search_for(MODEL, DecodingSettings(**constraints))


@pytest.mark.parametrize("method", ["random", "beam", "diverse"])
def test_a_cache_of_keys_and_values_gives_the_same_samples_in_any_batch(method):
    model = toy_model(False, "transformer", sharpen=2)
    decoding = {"beam": 2, "prefix": "a", "min_length": 3}
    how = {"decoding": decoding, "model": model, "method": method, "count": 3}
    together = samples(photos=[7, 8, 9], **how)
    alone = samples(images=one_image(IMAGES, 1, 1)._replace(fixed=True), photos=[8], **how)
    torch.testing.assert_close([x[0] for x in alone], [x[1] for x in together])
