from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.settings import Settings
from cvlnm.settings.experiments import Catalogue, Run

CONFIG = Path(__file__).parents[2] / "config"


def load(tmp_path, preset, overrides=None, encoding="utf-8"):
    (tmp_path / "mine.yaml").write_text(preset, encoding)
    catalogue = Catalogue(CONFIG, [tmp_path / "mine.yaml"], overrides or {})
    return {name: catalogue.settings(Run(name)) for name in ("cvlnm", "cvlnm-single-pass")}


def test_layers_stack_in_order(tmp_path):
    preset = "base: tiny.yaml\nxe: {epochs: 7, decay: 0.5}\nmodel: {deliberate: true}"
    experiments = load(tmp_path, preset, {"xe": {"epochs": "9"}})
    settings = experiments["cvlnm"]
    assert (settings.xe.epochs, settings.xe.decay, settings.xe.gradient_clip) == (9, 0.5, 0.1)
    assert (settings.detector.width, settings.detector.weights) == (8, "random")
    assert not experiments["cvlnm-single-pass"].model.deliberate


def test_nothing_of_the_demo_leaks_into_another_preset(tmp_path):
    assert load(tmp_path, "dataset: mine")["cvlnm"] == Settings(dataset="mine")
    assert Catalogue(CONFIG, [], {}).common.demo


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_rate_is_a_number_however_it_is_saved(tmp_path, encoding):
    settings = load(tmp_path, "\r\nxe:\r\n  learning_rate: 3e-4\r\n", encoding=encoding)["cvlnm"]
    assert settings.xe.learning_rate == 3e-4


@pytest.mark.parametrize(
    ("preset", "message"),
    [
        ("xe: {learning_rte: 1}", "xe.learning_rte is not a setting. Did you mean learning_rate"),
        ("XE: {epochs: 1}", "XE is not a setting. Did you mean xe"),
        ("demo: {trian: 1}", "demo.trian is not a setting. Did you mean train"),
        ("decoding: {zzz: 1}", "Choose from: beam, length_penalty"),
        ("beam: 3", "Did you mean decoding.beam"),
        ("xe.epochs: 3", "Write xe: {epochs: ...}"),
        ("xe: {1: 2}", "xe"),
        ("decoding: {beam: 0}", "decoding.beam cannot be 0"),
        ("decoding: 3", "decoding is a section"),
        ("model: {deliberator: {heads: 7}}", "multiple of heads"),
        ("xe: {epochs: 1}\nxe: {decay: 1}", "line 2"),
        ("base: nowhere.yaml", "nowhere.yaml is missing"),
        ("base: mine.yaml", "builds on this file"),
        ("xe: [", "cannot be read"),
    ],
)
def test_a_fault_names_the_file_and_the_key(tmp_path, preset, message):
    with pytest.raises(CvlnmError) as error:
        load(tmp_path, preset)
    assert "mine.yaml" in str(error.value)
    assert message in str(error.value)


def test_a_tilde_is_the_home_folder(tmp_path):
    settings = load(tmp_path, "data_dir: ~/a\nresults_dir: ~/b")["cvlnm"]
    assert (settings.data_dir, settings.results_dir) == (Path.home() / "a", Path.home() / "b")


def test_a_fault_on_the_command_line_is_blamed_on_it(tmp_path):
    with pytest.raises(CvlnmError, match=r"--config: xe\.epochs cannot be 'many'"):
        load(tmp_path, "xe: {epochs: 2}", {"xe": {"epochs": "many"}})
