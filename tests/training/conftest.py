import numpy as np
import pytest

from cvlnm.vision.store import FeatureStore, Regions, write_index, write_shard
from tests.helpers.toys import WIDTH


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    """A photo's features say which of the captions it has."""
    folder = tmp_path_factory.mktemp("store")
    features = {
        str(i): np.tile(3 * np.eye(WIDTH, dtype="f2")[i % 3], (1 + i % 4, 1)) for i in range(15)
    }
    regions = ((i, Regions((1, 1), {"object": f, "attribute": f})) for i, f in features.items())
    write_shard(folder / "0.h5", regions)
    write_index(folder / "features.json", [folder / "0.h5"], {})
    return folder / "features.json"


@pytest.fixture(scope="session")
def store(index):
    return FeatureStore(index)
