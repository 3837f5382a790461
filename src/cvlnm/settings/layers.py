"""Stacks the defaults, the presets, an experiment's switches and `--config` into settings."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from cvlnm.errors import CvlnmError
from cvlnm.settings import Settings
from cvlnm.settings.messages import explain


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
    """Unlike PyYAML, this parser refuses a repeated key, which would silently hide the first."""
    try:
        values = YAML(typ="safe").load(path) or {}
    except (OSError, YAMLError) as error:
        raise CvlnmError(f"{path} cannot be read as YAML. Mend this fault:\n{error}") from error
    if not isinstance(values, dict):
        raise CvlnmError(f"{path} holds no settings. Write them as `key: value` lines.")
    return values


def validate(layers: Sequence[Layer]) -> Settings:
    try:
        return Settings.model_validate(reduce(merge, (layer.values for layer in layers)))
    except ValidationError as error:
        faults = (f"{origin_of(f['loc'], layers)}: {explain(f)}" for f in error.errors())
        raise CvlnmError("\n".join(faults)) from error


def merge(lower: Any, upper: Any) -> Any:
    if not (isinstance(lower, Mapping) and isinstance(upper, Mapping)):
        return upper
    return {**lower, **{key: merge(lower.get(key), value) for key, value in upper.items()}}


def origin_of(keys: Sequence[str | int], layers: Sequence[Layer]) -> str:
    """The topmost layer that gives a value at `keys`."""
    return next((layer.origin for layer in layers[::-1] if holds(layer.values, keys)), "Settings")


def holds(values: Any, keys: Sequence[str | int]) -> bool:
    if not keys or isinstance(values, list):
        return bool(values) or not isinstance(values, Mapping)
    return isinstance(values, Mapping) and keys[0] in values and holds(values[keys[0]], keys[1:])
