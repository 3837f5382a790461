"""One Snakemake command, as the rules' input functions see it.

The command that the user gave plans its targets, and writes each step to a folder of its own. A
cluster job reads the Snakefile again, and takes every answer from that folder, not from the config.
"""

import os
import shutil
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock

from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import explaining_refusals
from cvlnm.files.locks import is_locked
from cvlnm.files.text import read_json, write_json
from cvlnm.plan.config import KEYS, ConfigOrigins, trace_config
from cvlnm.plan.downloads import Downloads
from cvlnm.plan.input_checks import disk_faults, input_faults
from cvlnm.plan.migration import migrate
from cvlnm.plan.reasons import reasons
from cvlnm.plan.request import Request
from cvlnm.plan.site import Site
from cvlnm.plan.stages import STAGES, TARGETS
from cvlnm.plan.stale import stale_files
from cvlnm.plan.targets import (
    PUBLISHED,
    brought_with,
    experiment_pattern,
    is_published,
    table_pattern,
)
from cvlnm.settings import Settings
from cvlnm.store.step import Step
from cvlnm.store.step_files import read_step, write_step

VARIABLE = "CVLNM_COMMAND"
"""Tells a job which command it belongs to."""
PREFLIGHT = "preflight"
DEFAULT_RULE = "all"
"""A workspace's default target, which stands for the scores."""
ALONE = "Error: a preflight runs alone. Give other targets with `--until preflight`."
COMMANDS = Path(".snakemake/cvlnm-commands")
LONGEST_QUEUE_SECONDS = 30 * 24 * 3600
"""A job may start this long after its command began, even if that command has died."""


@dataclass(frozen=True)
class Flags:
    """What the command line says beside the settings. Rules' names have no module's prefix."""

    targets: Sequence[str]
    until: Sequence[str]
    forced: Sequence[str]
    is_dry: bool
    site: Site | None
    """None if no job will compute anything, as with `--dag` or `--touch`."""


class SubmittedCommand:
    """What a cluster job knows of the command that submitted it."""

    experiment_pattern = table_pattern = "[^/]+"

    def __init__(self) -> None:
        self.folder = COMMANDS / os.environ[VARIABLE]
        results, self.experiment = read_json(self.folder / "results.json")
        self.results = Path(results)
        self.downloads = Downloads(Settings(results_dir=self.results))

    def step(self, key: str) -> Step:
        return read_step(self.folder / f"{key}.json")

    def shards(self, key: str) -> list[str]:
        return read_json(self.folder / f"{key}.shards.json")

    def last_steps(self, target: str) -> list[Step]:
        return list(map(self.step, read_json(self.folder / f"{target}.target.json")))

    def is_limit(self, target: str) -> bool:
        return False

    def experiments(self, key: str) -> list[str]:
        return []

    def plan_download(self, step: Step) -> None:
        """The command that submitted this job has checked it."""


class Command:
    def __init__(
        self, config: dict[str, Any], origins: ConfigOrigins, presets: Path, flags: Callable
    ) -> None:
        """Snakemake knows its `flags` only once it has read the rules, so they come later."""
        if sum(argument in ("--config", "-C") for argument in sys.argv) > 1:
            raise CvlnmError("Snakemake reads only the last --config. Put all settings after one.")
        self.request = Request(presets, *trace_config(config, origins, presets / "config.yaml"))
        self.results, self.downloads = self.request.settings.results_dir, self.request.downloads
        self.experiment = self.request.settings.experiment
        self.catalogue = catalogue = self.request.catalogue
        self.experiment_pattern = experiment_pattern(catalogue)
        self.table_pattern = table_pattern(catalogue)
        self._config, self._as_read, self._find_flags = config, deepcopy(config), flags
        self._has_begun = False
        self._planned: set[str] = set()
        self._steps: dict[str, Step] = {}
        self._shards: dict[str, list[str]] = {}
        self._said: set[str] = set()
        self._downloads: list[Step] = []
        self._claims: set[str] = set()
        self.folder = COMMANDS / uuid4().hex
        os.environ[VARIABLE] = self.folder.name
        self._alive = FileLock(self.folder / "alive.lock", thread_local=False)
        self._alive.acquire()
        write_json(self.folder / "results.json", [str(self.results), self.experiment])
        for other in COMMANDS.glob("*/"):
            is_old = time.time() - other.stat().st_mtime > LONGEST_QUEUE_SECONDS
            if is_old and not is_locked(other / "alive.lock"):
                shutil.rmtree(other, ignore_errors=True)
        self._warn_of_misspelt_targets()

    def plan(self, target: str) -> None:
        """Plan and check the steps behind a stage's name or a published file."""
        with reporting_errors():
            if not self._has_begun:
                self._has_begun = True
                self._begin()
            if target not in self._planned:
                self._plan([target])

    def plan_published(self, file: str) -> None:
        """Flags such as --forcerun add targets, which a preflight would publish its slice to."""
        if self._is_preflight and not self._flags.until:
            sys.exit(ALONE)
        self.plan(file)

    def plan_download(self, step: Step) -> None:
        """Check the disk and claim a download that is a target, and so in no stage's plan."""
        flags = self._flags
        is_target = any(name.startswith("download") for name in flags.targets)
        if is_target and flags.site and not (flags.is_dry or step.is_finished):
            with reporting_errors():
                self._downloads.append(step)
                if faults := disk_faults([], self._downloads):
                    raise CvlnmError("\n".join(faults))
                self._claim([step])

    def needed_downloads(self) -> list[Step]:
        """Return those of the experiment or, after --until, of the other targets."""
        if self.is_limit("downloads"):
            self.plan(self._own_targets[0])
        needed = self.request.needed() or self.request.plans[self.experiment]["scores"].ancestry
        return [self.register(download) for step in needed for download in step.downloads]

    def step(self, key: str) -> Step:
        if key not in self._steps:
            raise CvlnmError("A file in the store is no target. Ask for its stage's name.")
        return self._steps[key]

    def shards(self, key: str) -> list[str]:
        """They are settled once, since what the store holds can decide them."""
        if key not in self._shards:
            with reporting_errors():
                self._shards[key] = STAGES[self.step(key).name].shards(self.step(key))
            write_json(self.folder / f"{key}.shards.json", self._shards[key])
        return self._shards[key]

    def last_steps(self, target: str) -> list[Step]:
        """Return what a stage's name stands for. After --until, that is for the other targets."""
        request, is_limit = self.request, self.is_limit(target)
        self.plan(self._own_targets[0] if is_limit else target)
        own = request.plans[self.experiment]
        found = request.needed() if is_limit else [own[name] for name in TARGETS[target]]
        found = [step for step in found if step.name in TARGETS[target] or not is_limit]
        earlier = {x for step in found for x in step.ancestry[:-1]}
        last = [step for step in dict.fromkeys(found) if step not in earlier]
        write_json(self.folder / f"{target}.target.json", [step.key for step in last])
        return last

    def rehearse(self) -> list[Step]:
        """Return all steps of the preflight."""
        if not self._is_preflight:
            sys.exit("Error: no rule can ask for the preflight. Name it on the command line.")
        self.plan((self._own_targets or ["scores"])[0])
        return list(dict.fromkeys(map(self.request.step, self.request.needs)))

    def rehearsed_steps(self) -> list[tuple[str, dict[str, Any], list[str]]]:
        """Return each one's file, its real run's settings, and the experiments that it serves."""
        self.rehearse()
        found: dict[str, tuple[str, dict[str, Any], list[str]]] = {}
        for name, _, step in self.request.asked():
            real = self.catalogue.settings(run := self.catalogue.run(name)).as_given()
            *_, served = found.setdefault(step.id, (self.step_file(step), real, []))
            served += {run.experiment} - {*served}
        return list(found.values())

    def is_limit(self, target: str) -> bool:
        """Tell whether a stage's name is a target only because a flag such as --until names it."""
        flags, others = self._flags, {*self._flags.targets} - {target, DEFAULT_RULE}
        if target in flags.until and others and not self._own_targets:
            sys.exit(
                f"Error: --until {target} cannot tell which experiments {min(others)} needs. "
                "Name a rule that has outputs, as in `--until train_xe`."
            )
        is_flagged = target in (*flags.until, *flags.forced) and target not in flags.targets
        return is_flagged and bool(self._own_targets)

    def register(self, step: Step) -> Step:
        """Let the rules find a step by its key. Of several with one key, the first counts."""
        self.step_file(step)
        return self._steps.setdefault(step.key, step)

    def experiments(self, key: str) -> list[str]:
        """Return the runs that need a step."""
        return list(dict.fromkeys(run for run, _, x in self.request.asked() if x.key == key))

    def step_file(self, step: Step, run: str = "") -> str:
        """Runs that share a step may differ in other settings, so each can have its own file."""
        if not self._flags.is_dry:
            write_step(self.folder / run, step)
        return str(self.folder / run / f"{step.key}.json")

    def check_config(self, config: Mapping[str, Any]) -> None:
        keys = {*config, *self._as_read} & KEYS - {"custom"}
        if changed := sorted(key for key in keys if config.get(key) != self._as_read.get(key)):
            raise CvlnmError(
                f"The Snakefile changes {changed[0]} after cvlnm has read its settings. Put "
                "`configfile:` lines above the include, and make variants with experiments."
            )

    @cached_property
    def _flags(self) -> Flags:
        return self._find_flags()

    @cached_property
    def _own_targets(self) -> list[str]:
        return [x for x in self._flags.targets if x in TARGETS or is_published(x, self.catalogue)]

    @cached_property
    def _is_preflight(self) -> bool:
        """Any other job of such a command would take the slice's results for real ones."""
        flags = self._flags
        last = {*flags.until} or {*flags.targets}
        if PREFLIGHT in last and len(last) > 1:
            sys.exit(ALONE)
        return PREFLIGHT in last

    def _begin(self) -> None:
        """Plan all targets of the command line together, so that each check sees all of them."""
        flags, request = self._flags, self.request
        self.check_config(self._config)
        if self._is_preflight:
            request.rehearse()
            if not flags.is_dry:  # It must not go on saying that an earlier one passed.
                (self.results / "preflight.md").unlink(missing_ok=True)
        if flags.site:
            request.run_at(flags.site)
            # Snakemake alone would delete a forced step, and get it back from its checkpoint.
            files = [name for name in flags.forced if is_published(name, self.catalogue)]
            request.redo(_stages_named(flags.forced), files)
        if self._own_targets:
            self._plan(self._own_targets, is_all=len(self._own_targets) == len(flags.targets))

    def _plan(self, targets: Sequence[str], is_all: bool = False) -> None:
        flags, request = self._flags, self.request
        request.ask(targets)
        self._planned |= {*targets, *map(str, request.files)}
        if is_all:
            request.check_redo()
        self._warn([*request.warnings(), *migrate(request, flags.is_dry)])
        pending = request.pending(_stages_named(flags.until))
        if site := flags.site:
            if faults := dict.fromkeys(input_faults(pending)):
                raise CvlnmError("\n".join(faults))
            if not site.deploys:
                self._warn(filter(None, (STAGES[step.name].check(step) for step in pending)))
            networks = request.networks(pending)
            self._warn(site.warnings(networks.values()))
            disk = disk_faults(pending, [x for step in pending for x in step.downloads])
            refusals = dict.fromkeys([*site.refusals(networks), *disk])
            if refusals and not flags.is_dry:
                raise CvlnmError("\n".join(refusals))
            self._warn(f"a real run would stop. {refusal}" for refusal in refusals)
        if site and not self._is_preflight:
            self._say(reasons(request, pending))
            if stale := ", ".join(stale_files(request)):
                self._warn([f"other settings made {stale}. Ask for them to renew them."])
        if not flags.is_dry:
            self._claim([x for own in pending for x in (*own.downloads, own) if not x.is_finished])
            request.remember()
        for step in (x for own in request.needed() for x in (*own.downloads, own)):
            self.register(step)

    def _claim(self, steps: Sequence[Step]) -> None:
        """Stand in for Snakemake's own lock with one that the kernel frees after a kill."""
        with FileLock(COMMANDS / "claims.lock"):
            others = (x for x in COMMANDS.glob("*/claims.json") if x.parent != self.folder)
            alive = (read_json(x) for x in others if is_locked(x.with_name("alive.lock")))
            taken = {folder for claims in alive for folder in claims}
            folders = {str(step.folder.resolve()): step.folder for step in steps}
            for name, folder in folders.items():
                if name in taken or any(map(is_locked, folder.glob("*.lock"))):
                    raise CvlnmError(
                        f"Another command or its job is running already for {folder}. "
                        "Wait for it to end, or stop it."
                    )
            self._claims |= folders.keys()
            write_json(self.folder / "claims.json", list(self._claims))

    def _warn_of_misspelt_targets(self) -> None:
        """Snakemake will only say that no rule makes them, unless one of the user's does."""
        for path in (Path(x) for x in sys.argv if "=" not in x):
            seems_ours = path.name in PUBLISHED or "tables" in path.parts[-3:-1]
            if seems_ours and not is_published(str(path), self.catalogue):
                try:
                    list(brought_with(path, self.catalogue))
                except CvlnmError as error:
                    self._warn([str(error)])

    def _warn(self, warnings: Iterable[str]) -> None:
        self._say(f"Warning: {warning}" for warning in warnings)

    def _say(self, lines: Iterable[str]) -> None:
        for line in (line for line in lines if line not in self._said):
            self._said.add(line)
            print(line, file=sys.stderr)


_OPEN: dict[Hashable, Command] = {}


def open_command(
    token: Hashable, config: dict[str, Any], origins: ConfigOrigins, presets: Path, flags: Callable
) -> Command:
    """Return the one command for this `token`, since each `use rule` reads a module again."""
    with reporting_errors():
        if token not in _OPEN:
            _OPEN.clear()
            _OPEN[token] = Command(config, origins, presets, flags)
        _OPEN[token].check_config(config)
        return _OPEN[token]


def _stages_named(names: Iterable[str]) -> list[str]:
    """Return the stages that these targets and rules stand for."""
    return [x.name for name in names for x in STAGES.values() if name in (x.target, *x.rules)]


@contextmanager
def reporting_errors() -> Iterator[None]:
    """End the command with the message alone, where Snakemake would add a traceback."""
    try:
        with explaining_refusals(Path.cwd()):
            yield
    except CvlnmError as error:
        sys.exit(f"Error: {error}")
