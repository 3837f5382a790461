"""Opens the folder of a detector or a backbone, and says which one it is."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from PIL import Image

from cvlnm.errors import CvlnmError
from cvlnm.files.digests import file_digest
from cvlnm.files.folders import COPY_AGAIN, naming_file_in_errors, weight_files
from cvlnm.runtime.requirements import DETECTRON2
from cvlnm.settings.stored import BACKBONE, DETECTOR, GRID, GridDescription
from cvlnm.settings.vision import FeatureSettings
from cvlnm.vision.store import Regions

if TYPE_CHECKING:
    from cvlnm.runtime.hardware import Hardware


class Extractor(Protocol):
    def __call__[K](self, photos: Iterable[tuple[K, Image.Image]]) -> Iterator[tuple[K, Regions]]:
        """Yield each photo's regions in order, rounded as the store holds them."""


def identity_of(folder: Path, settings: FeatureSettings) -> dict[str, Any]:
    """What a store and a model record of their extractor, so that they can be matched."""
    with naming_file_in_errors(folder):
        weights = [file_digest(file) for file in weight_files(folder)]
    if (folder / GRID).exists():
        grid = GridDescription.read(folder)
        # Without the defaults, a backbone that is fed as in format 1 keeps its identity.
        preparation = grid.preparation.model_dump(exclude_defaults=True)
        return {"kind": "grid", "weights": weights, "side": grid.settings.side, **preparation}
    if not (folder / DETECTOR).exists():
        raise CvlnmError(f"{folder} has neither {GRID} nor {DETECTOR}. {COPY_AGAIN}")
    identity = {"kind": "detector", "weights": weights[0], "regions": settings.regions}
    if (folder / BACKBONE).exists():
        identity["backbone"] = identity_of(folder / BACKBONE, settings)
    return identity


def load_extractor(folder: Path, settings: FeatureSettings, hardware: "Hardware") -> Extractor:
    if (folder / GRID).exists():
        from cvlnm.vision.grid import GridExtractor

        return GridExtractor.load(folder, hardware)
    DETECTRON2.check(f"The detector in {folder}")
    from cvlnm.vision.detector.regions import load_region_extractor

    return load_region_extractor(folder, settings, hardware)
