"""This machine's GPUs, and what keeps torch from them. It never loads torch, as planning asks."""

import os
import re
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from runpy import run_path
from typing import Self

INSTALL_CUDA_TORCH = "Use CVLNM_ENV=cuda ./run, or install a build of torch for CUDA"


@dataclass(frozen=True)
class Gpus:
    """This machine's GPUs, as NVIDIA's driver reports them."""

    name: str = ""
    """The name of the first GPU. It is empty where there is none."""
    visible: tuple[str, ...] = ()
    """The visible GPUs by UUID, since a scheduler may number every job's first GPU 0."""
    newest_cuda: int | None = None
    """The newest major version of CUDA that the driver supports."""
    failure: str = ""
    """The message of a driver that does not work."""

    @classmethod
    def find(cls) -> Self:
        try:
            table = _nvidia_smi("--query-gpu=index,uuid,name", "--format=csv,noheader")
            cuda = re.search(r"CUDA[A-Z ]* Version: (\d+)", _nvidia_smi())
        except OSError:
            return cls()
        except subprocess.CalledProcessError as error:
            said = error.output.strip().partition("\n")[0].rstrip(".")
            return cls() if said == "No devices were found" else cls(failure=said or str(error))
        rows = re.findall(r"^(\d+), (\S+), (.+)", table, re.MULTILINE)
        uuids = {index: uuid for index, uuid, _ in rows}
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(uuids)).replace(",", " ").split()
        # CUDA stops reading at the first entry that names no GPU, such as -1.
        named = takewhile(lambda x: x.startswith(("GPU-", "MIG-")), map(uuids.get, chosen, chosen))
        return cls(rows[0][2], tuple(named), cuda and int(cuda[1])) if rows else cls()

    def obstacle(self, torch_cuda: str | None, processes: int = 1) -> str:
        """Return any reason why a torch for `torch_cuda` cannot use these GPUs, with a remedy."""
        if self.failure:
            return f"nvidia-smi fails ({self.failure}). Have NVIDIA's driver mended"
        if not self.name:
            return ""
        gpu = f"This machine has a GPU ({self.name})"
        if not torch_cuda:
            return f"{gpu}, but this torch is built without CUDA. {INSTALL_CUDA_TORCH}"
        if self.newest_cuda and self.newest_cuda < int(torch_cuda.partition(".")[0]):
            return (
                f"{gpu}, but its driver is for CUDA {self.newest_cuda}, and torch needs CUDA "
                f"{torch_cuda}. Update the driver, or install a build of torch for its CUDA"
            )
        if not self.visible:
            hiding = f"CUDA_VISIBLE_DEVICES={os.environ.get('CUDA_VISIBLE_DEVICES')!r}"
            return f"{gpu}, but {hiding} hides it. Unset that variable"
        if len(self.visible) < processes:
            return (
                f"{processes} processes need a GPU each, and this machine offers "
                f"{len(self.visible)}. Lower runtime.processes"
            )
        return ""


def cuda_of_torch() -> str | None:
    """Return the version of CUDA that the installed torch is built for, without importing it."""
    spec = find_spec("torch")
    if not (spec and spec.origin):
        return None
    return run_path(str(Path(spec.origin).with_name("version.py")))["cuda"]


def _nvidia_smi(*options: str) -> str:
    return subprocess.check_output(["nvidia-smi", *options], stderr=subprocess.STDOUT, text=True)
