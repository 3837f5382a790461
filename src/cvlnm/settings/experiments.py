"""The experiments that a config names, and the settings of each of their runs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from cvlnm.errors import CvlnmError
from cvlnm.settings import Settings
from cvlnm.settings.dotted import leaves, nested
from cvlnm.settings.ineffective import ineffective_switches
from cvlnm.settings.layers import (
    Contradiction,
    Layer,
    named_entries,
    parse_config_values,
    preset_layers,
    read_yaml,
    validate,
    without_keys,
)
from cvlnm.settings.messages import LISTS, STRUCTURE, suggest
from cvlnm.settings.start import with_start

SHARED = ("results_dir", "downloads", "experiment", "redo", "edited_source")
NAME = r"\w[\w.+-]*"
RUN_SUFFIX = r"(?:/point-([1-9][0-9]*))?(?:/seed-(0|[1-9][0-9]*))?"


class Run(NamedTuple):
    """An experiment, or one point of its sweep, or one seed of either. It names a folder."""

    experiment: str
    point: int | None = None
    seed: int | None = None

    def __str__(self) -> str:
        parts = (("point", self.point), ("seed", self.seed))
        return self.experiment + "".join(f"/{kind}-{n}" for kind, n in parts if n is not None)


class Catalogue:
    """Settings stack as: a paper's recipe, the presets, the experiment's switches, `--config`."""

    def __init__(
        self,
        config_folder: Path,
        presets: Sequence[Path | Layer],
        overrides: Mapping[str, Any],
    ) -> None:
        presets = presets or [config_folder / "config.yaml"]
        scale = [layer for preset in presets for layer in preset_layers(preset, config_folder)]
        given = [*scale, Layer("--config", parse_config_values(overrides))]
        *self._scale, self._overrides = (without_keys(layer, LISTS) for layer in given)
        recipes = config_folder / "recipes.yaml"
        self._recipes = Layer(str(recipes), read_yaml(recipes))
        self.entries, self.tables = (named_entries(kind, config_folder, given) for kind in LISTS)
        self.common = validate([*self._scale, self._overrides])
        """The settings before any experiment's switches."""
        for name in self.entries:
            self._check(name)

    def run(self, folder: str, origin: str = "") -> Run:
        """The run that a folder of the results belongs to."""
        match = re.fullmatch(f"(.*?){RUN_SUFFIX}", folder, re.DOTALL)
        assert match, "every text matches"
        run = Run(match[1], *(n and int(n) for n in match.groups()[1:]))  # type: ignore[arg-type]
        self._entry(run.experiment, origin)
        if (run.point or 0) > (points := len(self.points(run.experiment))):
            raise CvlnmError(f"{origin}There is no {run}. That experiment sweeps {points} points.")
        return run

    def compared(self, run: Run) -> list[str]:
        """The folders of the runs that its report shows beside it, which may end in /xe."""
        folders = [x for x in dict.fromkeys(self.settings(run).compare_with) if x != str(run)]
        for folder in folders:
            self.run(folder.removesuffix("/xe"), f"{run}: compare_with: ")
        return folders

    def layers(self, run: Run) -> list[Layer]:
        chain = self._chain(run.experiment)
        layers = [*self._recipe(chain), *self._scale]
        layers += [*(without_keys(entry, STRUCTURE) for entry in chain), self._overrides]
        if run.point:
            point = self.points(run.experiment)[run.point - 1]
            layers.append(Layer(f"{chain[-1].origin}, sweep", nested(point)))
        return layers

    def settings(self, run: Run) -> Settings:
        blame = self.entries[run.experiment].origin
        settings = with_start(self.layers(run), partial(validate, blame=blame))
        if not settings.trains:
            scst = settings.scst.model_copy(update={"epochs": 0})
            return settings.model_copy(update={"scst": scst, "seeds": ()})
        if run.seed is not None:
            return settings.model_copy(update={"seed": run.seed, "seeds": ()})
        if self.members(run.experiment):
            return settings.model_copy(update={"seeds": ()})
        return settings.model_copy(update={"seed": (*settings.seeds, settings.seed)[0]})

    def points(self, name: str) -> list[dict[str, Any]]:
        """Every combination of a sweep's values, under dotted keys."""
        entry = self.entries[name]
        if "sweep" not in entry.values:
            return []
        axes = dict(leaves(entry.values["sweep"]))
        if not axes or not all(key and isinstance(v, list) and v for key, v in axes.items()):
            raise CvlnmError(
                f"{entry.origin}: sweep must give a list of values for each setting, "
                "as in sweep: {xe: {learning_rate: [1e-4, 5e-4]}}."
            )
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]

    def members(self, name: str) -> list[Run]:
        """Return the members of an ensemble, or of the one that an experiment builds on."""
        for entry in self._chain(name)[::-1]:
            if "members" in entry.values:
                return self._own_members(entry)
        return []

    def ineffective_overrides(self, runs: Sequence[Run]) -> list[str]:
        """Says which keys of `--config` change none of these runs."""
        unused = self._ineffective_in_all(self._overrides.values, runs)
        swept = [self.points(run.experiment)[0].keys() if run.point else () for run in runs]
        for key, _ in leaves(self._overrides.values):
            if swept and all(key in keys for keys in swept):
                unused[key] = "the sweep sets it"
        return [
            f"--config: {key} changes nothing, since {reason}." for key, reason in unused.items()
        ]

    def runs(self, name: str) -> list[Run]:
        """The points of a sweep, or else the experiment itself."""
        return [Run(name, point) for point in range(1, len(self.points(name)) + 1) or [None]]

    def _ineffective_in_all(
        self, switches: Mapping[str, Any], runs: Sequence[Run]
    ) -> dict[str, str]:
        unused = [ineffective_switches(switches, self.settings(run)) for run in runs] or [{}]
        return {key: why for key, why in unused[0].items() if all(key in each for each in unused)}

    def _entry(self, name: Any, origin: str) -> Layer:
        if str(name) not in self.entries:
            raise CvlnmError(
                f"{origin}There is no experiment {name!r} in experiments.yaml or your config file. "
                + suggest(str(name), self.entries)
            )
        return self.entries[str(name)]

    def _chain(self, name: str) -> list[Layer]:
        """An experiment, after those that it builds on. An ensemble builds on its first member."""
        chain = [self.entries[name]]
        while True:
            entry, members = chain[0], self._own_members(chain[0])
            base = entry.values.get("base", members[0].experiment if members else None)
            if base is None:
                return chain
            chain.insert(0, self._entry(base, f"{entry.origin}: base: "))
            if chain[0] in chain[1:]:
                raise CvlnmError(f"{entry.origin}: {base} builds on itself. Give another base.")
            if "sweep" in chain[0].values and "base" in entry.values:
                raise CvlnmError(
                    f"{entry.origin}: {base} is a sweep, and cannot be a base. Copy its keys here."
                )

    def _own_members(self, entry: Layer) -> list[Run]:
        names = entry.values.get("members", [])
        if "members" in entry.values and not (isinstance(names, list) and len(names) > 1):
            raise CvlnmError(f"{entry.origin}: members must list two runs or more, as in [a, b].")
        if len(set(map(str, names))) < len(names):
            raise CvlnmError(f"{entry.origin}: a member repeats. Give each a seed, as in a/seed-1.")
        return [self.run(str(name), f"{entry.origin}: members: ") for name in names]

    def _recipe(self, chain: Sequence[Layer]) -> Iterator[Layer]:
        """The topmost one that the chain names, if any."""
        for entry in [entry for entry in chain if "recipe" in entry.values][-1:]:
            name, recipes = str(entry.values["recipe"]), self._recipes.values
            if name not in recipes:
                raise CvlnmError(
                    f"{entry.origin}: there is no recipe {name}. {suggest(name, recipes)}"
                )
            yield Layer(f"{self._recipes.origin}, {name}", recipes[name])

    def _check(self, name: str) -> None:
        entry = self.entries[name]
        if not re.fullmatch(NAME, name) or name.lower() in ("store", "tables"):
            raise CvlnmError(
                f"{entry.origin}: this names a folder. Use letters, digits and . + - _, "
                "but not store or tables."
            )
        swept = nested(self.points(name)[0]) if self.points(name) else {}
        for key in SHARED:
            if key in entry.values or key in swept:
                raise CvlnmError(
                    f"{entry.origin}: all experiments share {key}. Give it outside the experiment."
                )
        # What a preset or --config contradicts in one experiment must not stop the others.
        with suppress(Contradiction):
            for run in self.runs(name):
                self.settings(run)

    def check_switches(self, run: Run) -> None:
        """Refuses a switch that the experiment's other switches leave without effect."""
        entry = self.entries[run.experiment]
        own = {**without_keys(entry, STRUCTURE).values, **entry.values.get("sweep", {})}
        unused = self._ineffective_in_all(own, self.runs(run.experiment))
        if members := self.members(run.experiment):
            for each in (x for x in (*members, run) if not self.settings(x).trains):
                raise CvlnmError(
                    f"{entry.origin}: {each} has `captions` or `trained_model`, but an ensemble "
                    "joins models that are trained here. Remove the one or the other."
                )
            trained = own.keys() - {"decoding", "samples", "scoring", "compare_with"}
            unused |= dict.fromkeys(sorted(trained), "an ensemble takes its members as they are")
        if unused:
            key, reason = next(iter(unused.items()))
            raise CvlnmError(f"{entry.origin}: {key} changes nothing, since {reason}. Remove it.")
