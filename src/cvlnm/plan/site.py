"""Where a command's jobs will run, which decides what `runtime.device: auto` stands for."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from cvlnm.plan.stages import STAGES
from cvlnm.runtime.devices import INSTALL_CUDA_TORCH, Gpus, cuda_of_torch
from cvlnm.runtime.process import processors
from cvlnm.settings import RuntimeSettings, Settings
from cvlnm.store.step import Step

CUDA_OF_ENVIRONMENTS = {"cuda": "12.8"}
"""The CUDA version of the torch that `--sdm conda` installs from `envs/`."""
CORE_FLOPS = 50e9
"""A core trains at 33 GFLOP/s on Skylake, and at about four times that in bf16 on Zen 5."""
JOB_CORES = 8
LONGEST_CPU_DAYS = 14
_ASK_THE_CLUSTER = "Request GPUs with CVLNM_ENV=cuda and runtime.gpu_partition"


@dataclass(frozen=True)
class Site:
    torch_cuda: str | None = None
    cores: int | None = None
    """The cores of this machine that the command may use. None stands for a cluster."""
    in_cuda_environment: bool = False
    deploys: bool = False
    """Whether jobs get an environment of their own, by `--sdm conda`."""

    @classmethod
    def find(cls, is_cluster: bool, cores: int | None, deploys: bool) -> Self:
        environment = os.environ.get("CVLNM_ENV", "")
        torch_cuda = CUDA_OF_ENVIRONMENTS.get(environment) if deploys else cuda_of_torch()
        if is_cluster:
            return cls(torch_cuda, None, environment == "cuda", deploys)
        return cls(torch_cuda, min(cores or processors(), processors()), deploys=deploys)

    @cached_property
    def gpus(self) -> Gpus | None:
        """The machine that submits jobs to a cluster says nothing of their nodes."""
        return Gpus.find() if self.cores else None

    def settle(self, settings: Settings) -> Settings:
        """Choose the device, so that a job uses exactly what its rule has requested."""
        runtime = settings.runtime
        if runtime.device != "auto":
            return settings
        device = "cuda" if self._offers_gpus(runtime) and not self._obstacle(runtime) else "cpu"
        runtime = runtime.model_copy(update={"device": device})
        return settings.model_copy(update={"runtime": runtime})

    def warnings(self, given: Collection[RuntimeSettings]) -> Iterator[str]:
        """`given` has the settings, as the user gave them, of each network that will run."""
        for runtime in (runtime for runtime in given if runtime.device == "auto"):
            if obstacle := self._obstacle(runtime):
                yield f"{obstacle}. Jobs use the CPU. Set runtime.device to cpu if you want that."

    def refusals(self, given: Mapping[Step, RuntimeSettings]) -> Iterator[str]:
        """`given` has the steps that will run a network, and their settings as they were given."""
        for runtime in (runtime for runtime in given.values() if runtime.device == "cuda"):
            if obstacle := self._obstacle(runtime):
                yield f"runtime.device is cuda. {obstacle}, or set runtime.device to cpu."
            elif self.gpus and not self.gpus.name:
                yield "runtime.device is cuda, but nvidia-smi finds no GPU. Set it to cpu."
        days = {
            step.id: self._cpu_days(step)
            for step, runtime in given.items()
            if (runtime.device, step.settings.runtime.device) == ("auto", "cpu")
        }
        # Steps that follow each other add up. Many short experiments are no mistake.
        chains = ({x.id for x in step.ancestry} & days.keys() for step in given)
        longest = max((sum(days[x] for x in chain) for chain in chains), default=0)
        if longest > LONGEST_CPU_DAYS:
            slowest = max(given, key=lambda step: days.get(step.id, 0))
            remedy = "Run it where a GPU can be used" if self.gpus else _ASK_THE_CLUSTER
            yield (
                f"Without a GPU, this would take roughly {longest / 7:.0f} weeks, the longest part "
                f"being the stage {STAGES[slowest.name].target}. {remedy}, as docs/cluster.md "
                "explains. To insist on the CPU, set runtime.device to cpu."
            )

    def _offers_gpus(self, runtime: RuntimeSettings) -> bool:
        if self.gpus:
            return bool(self.gpus.name)
        # pip's usual torch is for CUDA too, so that alone does not show that a cluster has GPUs.
        return self.in_cuda_environment or bool(runtime.gpu_partition)

    def _obstacle(self, runtime: RuntimeSettings) -> str:
        if not self.gpus:
            wanted = runtime.device == "cuda" or self._offers_gpus(runtime)
            lacking = wanted and not self.torch_cuda
            return f"This torch is built without CUDA. {INSTALL_CUDA_TORCH}" if lacking else ""
        return self.gpus.obstacle(self.torch_cuda, runtime.processes)

    def _cpu_days(self, step: Step) -> float:
        wanted = JOB_CORES * STAGES[step.name].processes(step)
        return (
            STAGES[step.name].flops(step)
            / (CORE_FLOPS * min(wanted, self.cores or wanted))
            / 86_400
        )
