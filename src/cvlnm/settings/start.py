"""The settings that a model brings with it when it is fine-tuned, or scored as it is."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.files.folders import COPY_AGAIN, check_self_contained, naming_file_in_errors
from cvlnm.files.private_paths import without_paths
from cvlnm.settings import Settings
from cvlnm.settings.data import are_own_captions
from cvlnm.settings.dotted import leaves, nested
from cvlnm.settings.layers import Contradiction, Layer
from cvlnm.settings.model import ModelSettings
from cvlnm.settings.stored import (
    DECODING,
    GRID,
    MODEL,
    VOCABULARY,
    GridDescription,
    ModelDescription,
    StoredDecoding,
    VocabularyDescription,
    check_decoding,
    check_extractor,
)
from cvlnm.settings.vision import FeatureSettings

OWN_CODE_KEYS = ("model.drafter", "model.cvlnm.extra_module", "model.options")
ORIGINS = ("start_from", "trained_model", "captions")
"""The settings that say where a run's captions come from. Only one of them can hold."""
ENSEMBLE = "ensemble.json"


def with_start(
    layers: Sequence[Layer], validate: Callable[[Sequence[Layer]], Settings]
) -> Settings:
    """The model's settings stand just below the layer that names it, and must survive."""
    places = {key: n for n, layer in enumerate(layers) for key in ORIGINS if key in layer.values}
    places = {key: n for key, n in places.items() if layers[n].values[key] is not None}
    if not places:
        return validate(layers)
    place = max(places.values())
    setting, *rivals = (key for key in places if places[key] == place)
    if rivals:
        raise Contradiction(f"{layers[place].origin}: give {setting} or {rivals[0]}, not both.")
    layers = [*layers, Layer(layers[place].origin, dict.fromkeys(places.keys() - {setting}))]
    if setting == "captions" or not isinstance(given := layers[place].values[setting], str | Path):
        return validate(layers)
    folder, blame = Path(given).expanduser(), f"{layers[place].origin}: {setting}:"
    try:
        stored, fixed, changeable = _read(folder, is_tuned=setting == "start_from")
    except CvlnmError as error:
        raise Contradiction(f"{blame} {error}") from error
    captions = dict(pair for layer in layers for pair in leaves(layer.values)).get("data.captions")
    if setting == "start_from" and are_own_captions(captions):  # They may be longer than its own.
        del changeable["corpus.max_words"]
    # A folder must not be able to name code that is then run. Only the user's config may.
    withheld: tuple[str, ...] = OWN_CODE_KEYS if stored.settings.own_class else ()
    if setting == "start_from":  # Nor a model that is then fetched.
        withheld += ("model.language_model.name",)
        withheld += ("corpus.subwords",) * stored.settings.is_pretrained  # It follows that name.
    brought = {key: value for key, value in fixed.items() if not key.startswith(withheld)}
    layer = Layer(str(folder), nested(brought | changeable))
    settings = validate([*layers[:place], layer, *layers[place:]])

    now = dict(leaves(settings.model_dump(mode="json")))
    for key, value in fixed.items():
        if without_paths(now.get(key)) != without_paths(value) and not key.endswith("dropout"):
            raise Contradiction(
                f"{blame} {folder} was trained with {key}: {value!r}, and this run cannot make "
                f"it {now.get(key)!r}. Give it the model's value."
            )
    if (kind := stored.extractor["kind"]) != settings.feature_kind:
        remedy = "Set data.features" if kind == "imported" else "Remove data.features"
        raise Contradiction(f"{blame} {folder} knows only the {kind} features. {remedy}.")
    if setting == "trained_model":
        try:
            check_decoding(folder, settings.decoding, "Set decoding.{} to 0")
        except CvlnmError as error:
            raise Contradiction(f"{blame} {error}") from error
    return settings


def _read(folder: Path, is_tuned: bool) -> tuple[ModelDescription, dict[str, Any], dict[str, Any]]:
    """The description, the settings that it fixes, and those that the user may still change."""
    with naming_file_in_errors(folder):
        first = folder / "member-0" if (folder / ENSEMBLE).exists() and not is_tuned else folder
        if not (first / MODEL).exists():
            raise CvlnmError(
                f"{first} has no {MODEL}. Give the folder of one trained model, such as "
                f"results/cvlnm/model{', and not of an ensemble' * is_tuned}."
            )
    check_self_contained(folder)
    check_extractor(folder)
    stored = ModelDescription.read(first)
    with naming_file_in_errors(first / MODEL):
        fixed = _architecture(stored.settings) | _extractor(stored.extractor, folder)
    changeable: dict[str, Any] = {"corpus.max_words": stored.max_words}
    vocabulary = VocabularyDescription.read(first / VOCABULARY)
    fixed["corpus.subwords"] = vocabulary.subwords and vocabulary.subwords.source
    if stored.settings.is_pretrained:  # Its vocabulary may have been made under another name.
        fixed["corpus.subwords"] = stored.settings.language_model.name
    if vocabulary.subwords:
        fixed["corpus.seen_pieces"] = vocabulary.subwords.pieces is not None
        changeable["corpus.as_written"] = vocabulary.subwords.as_written
    if is_tuned and vocabulary.splitting != "simple":
        changeable["text.words"] = vocabulary.splitting
    if not is_tuned and (folder / DECODING).exists():
        changeable["decoding"] = StoredDecoding.read(folder).settings.model_dump()
    return stored, fixed, changeable


def _architecture(model: ModelSettings) -> dict[str, Any]:
    return dict(leaves(model.model_dump(mode="json", exclude=model.unused_sections), "model."))


def _extractor(identity: dict[str, Any], folder: Path) -> dict[str, Any]:
    match identity["kind"]:
        case "detector":
            regions = {"whole_photo": False} | FeatureSettings(**identity["regions"]).regions
            return {"grid.backbone": "", **dict(leaves(regions, "features."))}
        case "grid":
            grid = GridDescription.read(folder / "extractor").settings
            if not grid.backbone:
                raise CvlnmError(f"{folder / 'extractor' / GRID} names no backbone. {COPY_AGAIN}")
            return dict(leaves(grid.model_dump(), "grid."))
        case "imported":
            named = FeatureSettings(imported_as=identity.get("name", ""))
            return {"features.imported_as": named.imported_as}
    raise ValueError("its extractor is of no known kind")
