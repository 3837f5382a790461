import os
from pathlib import Path

import pytest

from tests.helpers.loopback import serving
from tests.helpers.toy_tagger import train_toy_tagger


def pytest_configure():
    """The workers inherit this, so that their threads do not fight over the cores."""
    os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")
    # Snakemake's plugin calls Slurm's tools wherever they exist. They must reach no real cluster.
    os.environ["SLURM_CONF"] = os.devnull


def pytest_collection_modifyitems(items):
    """The slowest start first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name != "workflow")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def stanza_model(tmp_path_factory):
    return train_toy_tagger(tmp_path_factory.mktemp("stanza"))


@pytest.fixture
def server():
    with serving() as server:
        yield server
