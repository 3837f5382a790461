"""A drafter with its optional deliberator, and the folder in which both are stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.data.vocabulary import PAD, START, Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.files import read_json, read_versioned, write_json
from cvlnm.models.aoanet import AoaNet
from cvlnm.models.att2in import Att2in
from cvlnm.models.cvlnm import Cvlnm
from cvlnm.models.decoder import Drafter, Images
from cvlnm.models.deliberator import Context, Deliberator
from cvlnm.models.memory import Fact
from cvlnm.models.updown import UpDown
from cvlnm.settings.model import ModelSettings
from cvlnm.weights import load_weights, save_weights

FORMAT = 1


class CaptionModel(nn.Module):
    def __init__(
        self,
        settings: ModelSettings,
        vocabulary: Vocabulary,
        facts: Sequence[Fact],
        feature_width: int,
        max_words: int,
        extractor: dict[str, Any],
    ) -> None:
        super().__init__()
        self.settings, self.vocabulary, self.facts = settings, vocabulary, facts
        self.feature_width, self.max_words, self.extractor = feature_width, max_words, extractor
        words = len(vocabulary)
        self.drafter = self._build_drafter()
        self.deliberator = (
            Deliberator(settings.deliberator, words, self.drafter.refined_width)
            if settings.deliberate
            else None
        )

    def _build_drafter(self) -> Drafter:
        settings, sizes = self.settings, (len(self.vocabulary), self.feature_width)
        match settings.drafter:
            case "cvlnm":
                return Cvlnm(settings.cvlnm, *sizes, self.max_words, self.facts)
            case "att2in":
                return Att2in(settings.att2in, *sizes)
            case "updown":
                return UpDown(settings.updown, *sizes)
            case "aoanet":
                return AoaNet(settings.aoanet, *sizes)

    def start_from_frequencies(self, targets: Tensor) -> None:
        """Makes the untrained model predict each word as often as `targets` has it.

        Left to learn that itself, the deliberator can do it by saturating its second LSTM, after
        which it learns nothing more.
        """
        counts = 1 + targets[targets != PAD].bincount(minlength=len(self.vocabulary))
        for decoder in filter(None, (self.drafter, self.deliberator)):
            decoder.output.bias.data.copy_((counts / counts.sum()).log())

    def prepare_deliberation(self, images: Images, drafting: Any, draft: Tensor) -> Context:
        """The deliberator's context, from the drafter's context and one draft an image."""
        assert self.deliberator, "a single-pass model does not deliberate"
        draft = F.pad(draft, (1, 0), value=START)
        refined = self.drafter.refined(drafting)
        return self.deliberator.prepare(refined, images.mask, draft, draft != PAD)

    def check_features(self, extractor: dict[str, Any], store: Path) -> None:
        if extractor != self.extractor:
            raise CvlnmError(
                f"{store} holds features of another extractor than the one that this model was "
                "trained on. To train on these, add redo=xe to --config."
            )

    def save(self, folder: Path) -> None:
        description = {
            "format": FORMAT,
            "settings": self.settings.model_dump(mode="json"),
            "feature_width": self.feature_width,
            "max_words": self.max_words,
            "extractor": self.extractor,
        }
        write_json(folder / "model.json", description)
        write_json(folder / "triplets.json", self.facts, indent=None)
        self.vocabulary.save(folder / "vocabulary.json")
        save_weights(self, folder)

    @classmethod
    def load(cls, folder: Path) -> "CaptionModel":
        description = read_versioned(folder / "model.json", FORMAT)
        model = cls(
            ModelSettings(**description["settings"]),
            Vocabulary.load(folder / "vocabulary.json"),
            [tuple(fact) for fact in read_json(folder / "triplets.json")],
            description["feature_width"],
            description["max_words"],
            description["extractor"],
        )
        load_weights(model, folder)
        return model.eval()
