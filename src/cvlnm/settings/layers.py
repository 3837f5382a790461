"""Stacks the defaults, the presets, an experiment's switches and `--config` into settings."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, get_args

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cvlnm.errors import CvlnmError
from cvlnm.settings import Settings
from cvlnm.settings.section import Section


class Layer(NamedTuple):
    origin: str
    values: Mapping[str, Any]


def load_experiments(
    config_folder: Path, presets: Sequence[Path], overrides: Mapping[str, Any]
) -> dict[str, Settings]:
    """The settings of every experiment. The demo is the preset only when none is given."""
    presets = presets or [config_folder / "config.yaml"]
    scale = [layer for preset in presets for layer in preset_layers(preset, config_folder)]
    listing = config_folder / "experiments.yaml"
    return {
        name: validate(
            [*scale, Layer(f"{listing}, {name}", switches or {}), Layer("--config", overrides)]
        )
        for name, switches in read_yaml(listing).items()
    }


def preset_layers(path: Path, config_folder: Path, derived: Sequence[Path] = ()) -> list[Layer]:
    """A preset, after the presets that it builds on."""
    values = read_yaml(path)
    if "base" not in values:
        return [Layer(str(path), values)]
    name = str(values.pop("base"))
    derived = [*derived, path.resolve()]
    for base in (path.parent / name, config_folder / name):
        if base.is_file() and base.resolve() not in derived:
            return [*preset_layers(base, config_folder, derived), Layer(str(path), values)]
    raise CvlnmError(
        f"{path}: base: {name} is missing or builds on this file. "
        f"Name another file beside it or in {config_folder}, such as config.yaml."
    )


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise CvlnmError(f"{path} cannot be read: {error}\nMend the file.") from error
    if not isinstance(values, dict):
        raise CvlnmError(f"{path} holds no settings. Write them as `key: value` lines.")
    return values


def validate(layers: Sequence[Layer]) -> Settings:
    try:
        return Settings.model_validate(reduce(merge, (layer.values for layer in layers)))
    except ValidationError as error:
        raise CvlnmError("\n".join(explain(fault, layers) for fault in error.errors())) from error


def merge(lower: Any, upper: Any) -> Any:
    if not (isinstance(lower, Mapping) and isinstance(upper, Mapping)):
        return upper
    return {**lower, **{key: merge(lower.get(key), value) for key, value in upper.items()}}


def explain(fault: ErrorDetails, layers: Sequence[Layer]) -> str:
    keys = [key for key in fault["loc"] if isinstance(key, str)]
    origin = next((layer.origin for layer in layers[::-1] if holds(layer.values, keys)), "settings")
    place = f"{origin}: {'.'.join(keys)}" if keys else "Settings"
    if fault["type"] == "extra_forbidden":
        known = reduce(subsection, keys[:-1], Settings).model_fields  # type: ignore[arg-type]
        return f"{place} is not a setting. {suggest(keys[-1], known)}"
    if fault["type"] == "value_error":
        return f"{place}: {fault['ctx']['error']}."
    if fault["type"] == "model_type":
        return f"{place} is a section. Give its keys, as in {keys[-1]}={{key: value}}."
    return f"{place} cannot be {fault['input']!r}. {fault['msg']}."


def holds(values: Any, keys: Sequence[str]) -> bool:
    if not keys:
        return True
    return isinstance(values, Mapping) and keys[0] in values and holds(values[keys[0]], keys[1:])


def subsection(section: type[Section], key: str) -> Any:
    """The class of a field, whether or not the field is optional."""
    annotation = section.model_fields[key].annotation
    return next(iter(get_args(annotation)), annotation)


def suggest(name: str, known: Iterable[str]) -> str:
    known = list(known)
    if close := get_close_matches(name.lower(), known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(known)}."
