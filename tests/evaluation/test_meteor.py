import shutil

import pytest

from cvlnm.evaluation import meteor


def test_it_runs_from_a_folder_with_a_space_in_its_name(tmp_path, monkeypatch):
    folder = shutil.copytree(meteor._JAR.parent, tmp_path / "my env")
    monkeypatch.setattr(meteor, "_JAR", folder / meteor._JAR.name)
    monkeypatch.setattr(meteor, "_PARAPHRASES", folder / "data" / meteor._PARAPHRASES.name)
    scores = meteor.meteor_scores({"same": [("a dog runs", ["a dog runs"])]})
    assert scores == {"same": pytest.approx(1)}
