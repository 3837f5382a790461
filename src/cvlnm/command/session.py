"""Joins a request to Snakemake's `workflow`, however the rules were entered.

Snakemake has no public hook between its graph of jobs and the first job: `onstart` misses dry
runs and modules, and a user's own replaces it. So `_build_dag` and `_onstart` are wrapped.
"""

import json
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from cvlnm.command.config import KEYS, trace_config
from cvlnm.command.liveness import Command, own_files, request_as_submitted
from cvlnm.command.request import Request
from cvlnm.command.site import Site
from cvlnm.command.slurm import notice_every_ending
from cvlnm.command.stale import stale_files
from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import explaining_refusals
from cvlnm.stages import STAGES, TARGETS


def open_request(workflow: Any, config: dict[str, Any], root: Path, load: Callable) -> Request:
    """`root` has the shipped `config` folder, and `load` reads a config file as Snakemake does."""
    with _reporting_errors():
        if not workflow.is_main_process:
            return request_as_submitted()
        if not hasattr(workflow, "cvlnm"):  # Each `use rule` reads a module's rules again.
            workflow.cvlnm = Session(workflow, config, root, load)
        workflow.cvlnm.check_config(config)
        return workflow.cvlnm.request


class Session:
    def __init__(self, workflow: Any, config: dict[str, Any], root: Path, load: Callable) -> None:
        if sum(argument in ("--config", "-C") for argument in sys.argv) > 1:
            raise CvlnmError("Snakemake reads only the last --config. Put all settings after one.")
        if workflow.modifier.path_modifier.prefix:
            raise CvlnmError("A module's prefix cannot move the store. Set results_dir instead.")
        self._deploys = bool(workflow.deployment_settings.deployment_method)
        if self._deploys and not (root / "pyproject.toml").exists():
            raise CvlnmError("--sdm installs cvlnm from its source. Use a checkout's Snakefile.")
        folder = Path(workflow.basedir, "config")
        folder = folder if (folder / "experiments.yaml").exists() else root / "config"
        self.request = Request(
            folder, *trace_config(config, workflow, load, folder / "config.yaml")
        )
        self._workflow, self._config, self._as_read = workflow, config, deepcopy(config)
        self._command, self._root = Command(), root
        # Each job reads the config files again, so it gets a copy that cannot be edited meanwhile.
        self._flagged = deepcopy(workflow.config_settings.overwrite_config)
        workflow.config_settings.configfiles = [own_files().with_suffix(".config").absolute()]
        workflow._build_dag = partial(self._build_dag, workflow._build_dag)

    def check_config(self, config: dict[str, Any]) -> None:
        keys = {*config, *self._as_read} & KEYS - {"custom"}
        if changed := sorted(key for key in keys if config.get(key) != self._as_read.get(key)):
            raise CvlnmError(
                f"The Snakefile changes {changed[0]} after cvlnm has read its settings. Put "
                "`configfile:` lines above the include, and make variants with experiments."
            )

    def _build_dag(self, build: Callable[[], None]) -> None:
        workflow, request, dag = self._workflow, self.request, self._workflow.dag
        with _reporting_errors():
            self.check_config(self._config)
            self._meet_the_executor()
            if not (dag.targetrules or dag.targetfiles):  # An include loses its default target.
                dag.targetrules |= {x for x in workflow.rules if x.params.get("target") == "scores"}
            if not workflow.touch:
                self._redo_what_is_forced()
            request.ask(filterfalse(self._is_the_users, map(str, dag.targetfiles)))
            build()
            # The user's own rules may have asked for more.
            request.ask(x for job in dag.jobs if self._is_ours(job.rule) for x in job.output)
            remade = {str(file) for job in dag.needrun_jobs() for file in job.output}
            tools = () if self._deploys else request.check_tools()
            _say(f"Warning: {warning}" for warning in [*tools, *request.warnings()])
            if workflow.executor_plugin:  # Otherwise it only draws or lists the jobs.
                running = {"/".join(Path(file).parts[-3:-1]) for file in remade}
                if not workflow.touch:
                    self._check_devices(running)
                _say(request.reasons(running))
                if stale := ", ".join(stale_files(request, remade, self._recorded_inputs)):
                    _say([f"Warning: other settings made {stale}. Ask for them to renew them."])
        if workflow.execution_settings and workflow.execution_settings.no_hooks:
            workflow.execution_settings.no_hooks = False  # It is meant for the user's alone.
            workflow._onstart = workflow._onsuccess = workflow._onerror = lambda log: None
        workflow._onstart = partial(self._start, workflow._onstart)

    def _meet_the_executor(self) -> None:
        workflow, plugin = self._workflow, self._workflow.executor_plugin
        # A dry run replaces the executor. All that it keeps of a cluster's is the use of threads.
        is_cluster = workflow.non_local_exec or (
            workflow.dryrun and workflow.execution_settings.use_threads
        )
        self.request.run_at(Site.find(is_cluster, workflow.resource_settings.cores, self._deploys))
        if plugin and plugin.name == "slurm":
            notice_every_ending(sys.modules[plugin.executor.__module__])

    def _check_devices(self, running: Collection[str]) -> None:
        site, networks = self.request.site, self.request.networks(running)
        _say(f"Warning: {warning}" for warning in dict.fromkeys(site.warnings(networks.values())))
        refusals = dict.fromkeys(site.refusals(networks))
        if refusals and not self._workflow.dryrun:
            raise CvlnmError("\n".join(refusals))
        _say(f"Warning: a real run would stop. {refusal}" for refusal in refusals)

    def _redo_what_is_forced(self) -> None:
        """Snakemake alone would delete a step, and then get it back from its checkpoint."""
        flags, dag, store = self._workflow.dag_settings, self._workflow.dag, self.request.store
        if flags.forceall:
            return self.request.redo(STAGES)
        if not (flags.forcerun or flags.forcetargets):
            return None
        rules = [rule for rule in dag.forcerules if self._is_ours(rule)]
        stages = [x.params.stage.name for x in rules if x.params.get("stage")]
        for rule in (rule for rule in rules if rule.params.get("target")):
            stages += TARGETS[rule.params.target]
            if rule.name not in (flags.targets or [self._workflow.default_target]):
                dag.targetrules.discard(rule)  # It would add the default experiment's stage.
        files = [Path(x) for x in dag.forcefiles if not self._is_the_users(str(x))]
        if stored := [file for file in files if file.is_relative_to(store)]:
            raise CvlnmError(f"Forcing {stored[0]} would overwrite it. Force its stage's name.")
        published = (
            str(file) for file in files if not file.is_relative_to(store.parent / "tables")
        )
        return self.request.redo(stages, published)

    def _recorded_inputs(self, file: str) -> list[str] | None:
        return self._workflow.persistence.input(self._workflow.inputfile(file))

    def _is_ours(self, rule: Any) -> bool:
        names = {"stage", "step", "table", "target"} & set(rule.params.keys())
        return bool(names) and Path(rule.snakefile).is_relative_to(self._root)

    def _is_the_users(self, file: str) -> bool:
        return any(
            rule.is_producer(file) for rule in self._workflow.rules if not self._is_ours(rule)
        )

    def _start(self, users_handler: Callable[[Any], None], log: Any) -> None:
        with _reporting_errors():
            self.request.remember()
            self._command.start(self.request)
            own_files().with_suffix(".config").write_text(json.dumps(self._flagged, default=str))
        users_handler(log)


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, file=sys.stderr)


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        with explaining_refusals(Path.cwd()):
            yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, CvlnmError):  # Snakemake wraps an input function's.
            cause = cause.__context__
        if not cause:
            raise
        sys.exit(f"Error: {cause}")
