"""A drafter with its optional deliberator, and the folder in which both are stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.data.vocabulary import PAD, START, Subwords, Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.files.folders import check_self_contained, naming_file_in_errors
from cvlnm.files.records import read_any, validated
from cvlnm.files.text import write_json
from cvlnm.files.weights import load_weights, save_weights
from cvlnm.language.ngrams import NgramIdf
from cvlnm.models.aoanet import AoaNet
from cvlnm.models.att2in import Att2in
from cvlnm.models.caption_memory import CaptionMemory
from cvlnm.models.cvlnm import Cvlnm
from cvlnm.models.decoder import Decoder, Drafter, Images
from cvlnm.models.deliberator import Deliberator
from cvlnm.models.language_model import LanguageModel
from cvlnm.models.memory import Fact
from cvlnm.models.own_code import HELPERS, OWN_CODE, OwnCode
from cvlnm.models.pretrained import without_weights
from cvlnm.models.recalling_deliberator import RecallingDeliberator
from cvlnm.models.standardiser import Standardiser
from cvlnm.models.transformer import Transformer
from cvlnm.models.updown import UpDown
from cvlnm.settings.model import DeliberatorSettings, ModelSettings
from cvlnm.settings.stored import CAPTION_MEMORY, MODEL, MODEL_FORMAT, ModelDescription

LANGUAGE_MODEL = "language_model.json"
"""The config of a pretrained drafter, whose weights are stored with all others."""


class CaptionModel(nn.Module):
    idf: NgramIdf | None = None
    """The weights of the training captions' n-grams, for consensus decoding."""
    caption_memory: CaptionMemory | None = None
    """It is a stage of its own, and is stored with the model only if the deliberator reads it."""

    def __init__(
        self,
        settings: ModelSettings,
        vocabulary: Vocabulary,
        facts: Sequence[Fact],
        feature_width: int,
        max_words: int,
        extractor: dict[str, Any],
        own_code: Path | OwnCode | None = None,
        pretrained: Any = None,
    ) -> None:
        """`pretrained` is the network of transformers that a `language-model` is made of."""
        super().__init__()
        self.own_code = OwnCode(own_code, settings) if isinstance(own_code, Path) else own_code
        self.settings, self.vocabulary, self.facts = settings, vocabulary, facts
        self.feature_width, self.max_words, self.extractor = feature_width, max_words, extractor
        deviation = settings.feature_deviation
        self.standardiser = Standardiser(feature_width, deviation) if deviation else None
        self.drafter = self._build_drafter(pretrained)
        self.deliberator = self._build_deliberator() if settings.deliberate else None
        self.xe_model: CaptionModel | None = None
        """This model as it was before SCST, whose samples are still as varied as people's."""

    def _build_drafter(self, pretrained: Any) -> Drafter:
        settings, sizes = self.settings, (len(self.vocabulary), self.feature_width)
        own = self.own_code
        match settings.drafter:
            case "cvlnm":
                widths = self.feature_width, settings.cvlnm.module_width
                extra = own.build(nn.Module, *widths) if own else None
                return Cvlnm(settings.cvlnm, *sizes, self.max_words, self.facts, extra)
            case "att2in":
                return Att2in(settings.att2in, *sizes)
            case "updown":
                return UpDown(settings.updown, *sizes)
            case "aoanet":
                return AoaNet(settings.aoanet, *sizes)
            case "transformer":
                return Transformer(settings.transformer, *sizes, self.max_words)
            case "language-model":
                assert isinstance(self.vocabulary, Subwords), "it writes its tokenizer's pieces"
                shapes = self.vocabulary.pieces, self.feature_width, self.max_words
                return LanguageModel(settings.language_model, pretrained, *shapes)
        assert own, "any other drafter comes with its file"
        return own.build(Drafter, *sizes)  # type: ignore[type-abstract]

    def _build_deliberator(self) -> Deliberator:
        kind = RecallingDeliberator if self.settings.recalls else Deliberator
        return kind(self.settings.deliberator, len(self.vocabulary), self.drafter.refined_width)

    def start_from_frequencies(self, targets: Tensor) -> None:
        for decoder in filter(None, (self.drafter, self.deliberator)):
            if not isinstance(decoder, LanguageModel):
                start_from_frequencies(decoder, targets, len(self.vocabulary))

    def add_deliberator(self, settings: DeliberatorSettings, targets: Tensor) -> None:
        """An untrained one, which starts from the frequencies of these words."""
        both = {"deliberate": True, "deliberator": settings}
        self.settings = self.settings.model_copy(update=both)
        self.deliberator = self._build_deliberator()
        start_from_frequencies(self.deliberator, targets, len(self.vocabulary))

    def without_dropout(self) -> None:
        """Unlike `eval`, this leaves hard fusion its draws."""
        for layer in self.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = 0

    def pretrained_weights(self) -> set[str]:
        """Return the names of a language model's frozen weights, which no checkpoint needs."""
        frozen = {name for name, weight in self.named_parameters() if not weight.requires_grad}
        return frozen if self.settings.is_pretrained else set()

    def take_weights(self, other: "CaptionModel") -> None:
        """Copy the weights of the same model with fewer words. The new words keep theirs.

        The words' usual shares stay this model's, since they go with its memory of captions.
        """
        own = self.state_dict()
        for name, weight in other.state_dict().items():
            if name != "deliberator.usual_shares":
                own[name][tuple(map(slice, weight.shape))] = weight

    def prepare_drafting(self, images: Images) -> Any:
        """The drafter's context."""
        return self.drafter.prepare(self.standardiser(images) if self.standardiser else images)

    def prepare_deliberation(self, images: Images, drafting: Any, draft: Tensor) -> Any:
        """The deliberator's context, from the drafter's context and one draft an image."""
        assert self.deliberator, "a single-pass model does not deliberate"
        draft = F.pad(draft, (1, 0), value=START)
        refined = self.drafter.refined(drafting)
        context = self.deliberator.prepare(refined, images.mask, draft, draft != PAD)
        if not isinstance(self.deliberator, RecallingDeliberator):
            return context
        assert self.caption_memory, "such a model gets its memory before it trains"
        self.caption_memory = self.caption_memory.to(draft.device)
        shares = self.caption_memory.recall_words(images, len(self.vocabulary))
        return self.deliberator.with_recalled(context, shares)

    def check_features(self, extractor: dict[str, Any], source: Path, remedy: str) -> None:
        if extractor != self.extractor:
            raise CvlnmError(
                f"{source} gives features of another extractor than the one that this model was "
                f"trained on, so its captions would be nonsense. {remedy}"
            )

    def save(self, folder: Path) -> None:
        description = {
            "format": MODEL_FORMAT,
            "settings": self.settings.model_dump(mode="json"),
            "feature_width": self.feature_width,
            "max_words": self.max_words,
            "extractor": self.extractor,
        }
        if self.xe_model:
            description["has_xe_model"] = True
        if self.own_code:
            description["own_files"] = self.own_code.names
            self.own_code.save(folder)
        if isinstance(self.drafter, LanguageModel):
            write_json(folder / LANGUAGE_MODEL, self.drafter.description)
        write_json(folder / MODEL, description)
        write_json(folder / "triplets.json", self.facts, indent=None)
        self.vocabulary.save(folder / "vocabulary.json")
        if self.idf:
            self.idf.save(folder)
        if self.caption_memory and self.settings.recalls:
            self.caption_memory.save(folder / CAPTION_MEMORY)
        save_weights(self, folder)

    @classmethod
    def load(
        cls, folder: Path, allow_code: bool = False, own_code: Path | None = None
    ) -> "CaptionModel":
        """`own_code` is a file to run in place of the folder's."""
        check_self_contained(folder)
        stored = ModelDescription.read(folder)
        settings = stored.settings
        if settings.own_class and not (allow_code or own_code):
            raise CvlnmError(
                f"This model needs the class {settings.own_class}, and loading it would run "
                f"{folder / OWN_CODE} and any files in {folder / HELPERS}. If you trust them, add "
                "--allow-code, or allow_code=True in Python."
            )
        code: Path | OwnCode | None = own_code if settings.own_class else None
        if settings.own_class and not own_code:
            code = OwnCode(folder / OWN_CODE, settings, stored.own_files)
        vocabulary, triplets = Vocabulary.load(folder / "vocabulary.json"), folder / "triplets.json"
        facts = validated(triplets, read_any(triplets), list[Fact])
        sizes = stored.feature_width, stored.max_words

        def build() -> CaptionModel:
            with naming_file_in_errors(config := folder / LANGUAGE_MODEL):
                network = without_weights(read_any(config)) if settings.is_pretrained else None
            with naming_file_in_errors((own_code or folder / OWN_CODE) if code else folder / MODEL):
                return cls(settings, vocabulary, facts, *sizes, stored.extractor, code, network)

        model = build()
        model.xe_model = build() if stored.has_xe_model else None
        load_weights(model, folder, f"{MODEL}, vocabulary.json or triplets.json")
        model.idf = NgramIdf.load(folder)
        if settings.recalls:
            model.caption_memory = CaptionMemory.load(folder / CAPTION_MEMORY)
            model.caption_memory.check_fits(len(vocabulary), model.feature_width, folder)
            if model.xe_model:
                model.xe_model.caption_memory = model.caption_memory
        return model.eval()


def start_from_frequencies(decoder: Decoder, targets: Tensor, words: int) -> None:
    """Makes an untrained decoder predict each word as often as `targets` has it.

    Left to learn that itself, the deliberator can do it by saturating its second LSTM, after
    which it learns nothing more.
    """
    counts = 1 + targets[targets != PAD].bincount(minlength=words)
    if decoder.output.bias is not None:
        decoder.output.bias.data.copy_((counts / counts.sum()).log())
    if isinstance(decoder, RecallingDeliberator):
        decoder.measure(targets)
