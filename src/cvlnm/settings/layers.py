"""Reads layers of values from config files, and stacks them into settings."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from cvlnm.errors import CvlnmError
from cvlnm.settings import Settings
from cvlnm.settings.dotted import merge
from cvlnm.settings.messages import explain
from cvlnm.settings.yaml_limits import check_yaml


class Layer(NamedTuple):
    origin: str
    values: Mapping[str, Any]


class Contradiction(CvlnmError):
    """Each value is valid by itself, but not beside the others."""


def preset_layers(
    preset: Path | Layer, config_folder: Path, derived: Sequence[Path] = ()
) -> list[Layer]:
    """A preset, after the presets that it builds on."""
    path = preset if isinstance(preset, Path) else Path(preset.origin)
    values = read_yaml(preset) if isinstance(preset, Path) else dict(preset.values)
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
        check_yaml(path)
        values = YAML(typ="safe").load(path) or {}
    except (OSError, ValueError, YAMLError) as error:
        raise CvlnmError(f"{path} cannot be read as YAML. Mend this fault:\n{error}") from error
    if not isinstance(values, dict):
        raise CvlnmError(f"{path} holds no settings. Write them as `key: value` lines.")
    return values


def parse_config_values(value: Any, untyped: bool = False) -> Any:
    """Snakemake gives nested `--config` values as text, which only a setting's own type mends."""
    if isinstance(value, Mapping):
        return {
            key: parse_config_values(inner, untyped or key == "options")
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [parse_config_values(inner, untyped) for inner in value]
    if isinstance(value, str) and (untyped or value == "null"):
        with suppress(ValueError):
            return json.loads(value)
    return value


def named_entries(kind: str, config_folder: Path, presets: Sequence[Layer]) -> dict[str, Layer]:
    """The named entries of a file such as experiments.yaml, with what presets add to them."""
    path = config_folder / f"{kind}.yaml"
    lists = [(str(path), read_yaml(path)), *((o, v.get(kind) or {}) for o, v in presets)]
    entries: dict[str, Layer] = {}
    for origin, named in lists:
        if not isinstance(named, Mapping):
            raise CvlnmError(f"{origin}: {kind} must give each entry a name, as {path} does.")
        for name, values in named.items():
            if not isinstance(values or {}, Mapping):
                raise CvlnmError(f"{origin}, {name}: give its keys, as in {name}: {{key: value}}.")
            earlier = entries[str(name)].values if str(name) in entries else {}
            entries[str(name)] = Layer(f"{origin}, {name}", merge(earlier, values or {}))
    return entries


def without_keys(layer: Layer, keys: Collection[str]) -> Layer:
    return Layer(layer.origin, {k: v for k, v in layer.values.items() if k not in keys})


def validate(layers: Sequence[Layer], blame: str = "") -> Settings:
    """`blame` is named for contradictions, where no single layer is at fault."""
    try:
        return Settings.model_validate(reduce(merge, (layer.values for layer in layers)))
    except ValidationError as error:
        if blame and all(fault["type"] == "value_error" for fault in error.errors()):
            raise Contradiction(f"{blame}: {explain(error.errors()[0])}") from error
        faults = (f"{origin_of(f['loc'], layers)}: {explain(f)}" for f in error.errors())
        raise CvlnmError("\n".join(faults)) from error


def origin_of(keys: Sequence[str | int], layers: Sequence[Layer]) -> str:
    """The topmost layer that gives a value at `keys`."""
    return next(
        (layer.origin for layer in layers[::-1] if sets_key(layer.values, keys)), "Settings"
    )


def sets_key(values: Any, keys: Sequence[str | int]) -> bool:
    if not keys or isinstance(values, list):
        return bool(values) or not isinstance(values, Mapping)
    return isinstance(values, Mapping) and keys[0] in values and sets_key(values[keys[0]], keys[1:])
