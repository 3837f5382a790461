"""Opens the photos, features and models that a captioner's job reads."""

import logging
from pathlib import Path

from cvlnm.data.photos import load_photos
from cvlnm.decoding.ensemble import AnyModel, load_model
from cvlnm.files.weights import load_tensors
from cvlnm.models.batches import PhotoSplit, Targets
from cvlnm.models.caption_model import CaptionModel
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings import Settings
from cvlnm.vision.store import FeatureStore

OTHER_FEATURES = (
    "Give {} the features that it knows. If data.features are such, train it and {} it under one "
    "features.imported_as."
)

logger = logging.getLogger(__name__)


class CaptionData:
    """The captioned photos with their features, and the hardware that they are fed to."""

    def __init__(self, photos: Path, features: Path, settings: Settings) -> None:
        self.photos, self.store = load_photos(photos), FeatureStore(features)
        self.settings, self._features = settings, features
        runtime = settings.runtime
        if settings.model.own_class and runtime.fixed_shapes == "auto":
            # A graph would silently freeze whatever the user's Python draws or counts.
            runtime = runtime.model_copy(update={"fixed_shapes": False})
        self.hardware = Hardware.choose(runtime)
        logger.info("The loops over words run %s.", self.hardware.path)

    def split(self, name: str) -> PhotoSplit:
        split = PhotoSplit(self.photos, name, self.store, self.hardware)
        if name == "train" and self.settings.training_captions:
            split.keep_captions(self.settings.training_captions, self.settings.seed)
        return split

    def load_model(self, folder: Path) -> AnyModel:
        """Load a model onto the device, and raise unless it was trained on such features."""
        model = load_model(folder, allow_code=True)  # The config named that code.
        remedy = "To train on these, add redo=xe to --config."
        if given := self.settings.trained_model:
            remedy = OTHER_FEATURES.format(given, "score")
        model.check_features(self.store.extractor, self._features, remedy)
        return model.to(self.hardware.device)

    def load_model_to_train(self, folder: Path) -> CaptionModel:
        model = self.load_model(folder)
        assert isinstance(model, CaptionModel), "an ensemble's members train, not the ensemble"
        return model

    def load_model_to_tune(self, folder: Path, own_code: Path | None) -> CaptionModel:
        model = CaptionModel.load(folder, own_code=own_code)
        model.xe_model = None  # It knows only the old captions.
        remedy = OTHER_FEATURES.format(folder, "fine-tune")
        model.check_features(self.store.extractor, self._features, remedy)
        return model


def load_targets(words: Path, modules: Path) -> Targets:
    return Targets(load_tensors(words)["words"], load_tensors(modules)["modules"])
