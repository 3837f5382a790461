"""The README.md of a published model, from a store that is filled in by hand."""

from huggingface_hub import ModelCard

from cvlnm.data.photos import Photo, save_photos
from cvlnm.files.text import write_json
from cvlnm.publishing.model_card import write_model_card
from cvlnm.settings.decoding import DecodingSettings
from tests.helpers.grid_models import save_grid_model
from tests.helpers.planning import CONFIG, request_for
from tests.helpers.toys import toy_model


def card_of(tmp_path, experiment, models, records, **overrides):
    """`records` gives the steps of each stage their records, in order."""
    overrides |= {"results_dir": str(tmp_path / "results"), "experiment": experiment}
    plan = request_for([CONFIG / "lite.yaml"], overrides).plans[experiment]
    splits = ["train"] * 1200 + ["val"] * 3 + ["test"] * 2
    save_photos(plan["photos"].folder / "photos.json", [Photo(1, "", x, [], []) for x in splits])
    for stage, own in records.items():
        steps = [step for step in plan["scst"].ancestry if step.name == stage]
        for step, record in zip(steps, own, strict=True):
            write_json(step.folder / "training.json", record)
    model = save_grid_model(tmp_path / "model", models)
    write_model_card(model, experiment, plan["scst"], DecodingSettings(beam=4))
    card = ModelCard.load(tmp_path / "model/README.md")
    assert card.data.pipeline_tag == "image-to-text"
    assert str(tmp_path) not in card.text
    return card.text


def test_the_card_has_the_data_the_kept_epochs_scores_and_the_limits(tmp_path):
    history = [{"CIDEr": x, "draft_CIDEr": x - 0.1} for x in (0.3, 0.512, 0.4)]
    records = {
        "xe": [{"best_epoch": 2, "validation": history}],
        "scst": [{"best_epoch": 0, "validation": history[:1]}],
    }
    text = card_of(tmp_path, "cvlnm", [toy_model()], records, dataset="<b>[pets](x)")
    for part in (
        r"Data set: \<b\>\[pets\](x).",
        "1,200 for training, 3 for validation and 2 for testing",
        "not test scores",
        "| XE | 2 of 3 | 41.2 | 51.2 |",
        "| SCST | None of 1",
        "CMA-DM revises",
        "backbone tiny",
        "a beam of 4",
        "synthetic drawings",
        "It knows 6 words, and writes at most 5",
        "`vocabulary.json` lists words of the training captions",
    ):
        assert part in text
    assert "rarity" not in text


def test_an_ensembles_card_gives_each_members_score(tmp_path):
    records = [{"best_epoch": 1, "validation": [{"CIDEr": n / 10}]} for n in range(4)]
    text = card_of(tmp_path, "cvlnm-ensemble", [toy_model(False)] * 4, {"xe": records})
    assert "ensemble of 4 models" in text
    assert "| Member 3, XE | 1 of 1 |  | 30.0 |" in text


def test_a_lost_record_does_not_stop_the_model(tmp_path):
    assert "No validation score" in card_of(tmp_path, "cvlnm", [toy_model()], {})
