from cvlnm.evaluation.corpus import make_corpus
from cvlnm.evaluation.metrics.recall import ReferenceTags, measure_recall, tag_references
from cvlnm.settings.data import TagSettings


def test_recall_pools_each_images_distinct_words():
    references = {1: ["two dogs run to dogs", "dogs in snow"], 2: ["a t-shirt on snow"]}
    tags = ["CD NNS VBP TO NNS", "NNS IN NN", "DT NN IN NN"]
    tagged = ReferenceTags.of(
        {image: [text.split() for text in texts] for image, texts in references.items()},
        [row.split() for row in tags],
        TagSettings(tagger="conllu"),
    )
    captions = {1: "Dogs and dogs in snow.", 2: "two dogs run on a T-shirt."}
    outcomes = measure_recall(make_corpus(captions, references, "simple"), tagged)
    assert "no adjective" in outcomes.pop("adjective_recall")
    assert {metric: measure.score for metric, measure in outcomes.items()} == {
        "noun_recall": 3 / 4,
        "verb_recall": 0,
        "preposition_recall": 2 / 3,
        "quantifier_recall": 0,
    }


def test_spacy_tags_the_references():
    references = {1: ["Two small dogs are running on the green grass."]}
    corpus = make_corpus({1: "two green dogs running in a park"}, references, "simple")
    outcomes = measure_recall(corpus, tag_references(references, TagSettings(tagger="spacy")))
    assert [measure.score for measure in outcomes.values()] == [1 / 2, 1 / 2, 1 / 2, 0, 1]
