"""The device and precision that a job computes with."""

import logging
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from cvlnm.errors import CvlnmError
from cvlnm.runtime.devices import Gpus
from cvlnm.settings import RuntimeSettings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    fixed_shapes: bool = False
    compiles: bool = False
    given_workers: int | None = None

    @property
    def workers(self) -> int:
        """The number of threads that read ahead. Without a GPU, the cores are needed to compute."""
        return self.given_workers or (min(8, torch.get_num_threads()) if self.on_gpu else 1)

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def records_graphs(self) -> bool:
        return self.on_gpu and self.fixed_shapes

    @property
    def path(self) -> str:
        """A phrase that says how the loops over words run, such as "as CUDA graphs"."""
        shapes = "in fixed shapes" if self.fixed_shapes else "dropping captions as they end"
        return "as CUDA graphs" if self.records_graphs else shapes

    def __str__(self) -> str:
        name = torch.cuda.get_device_name() if self.on_gpu else "the CPU"
        return f"{name} in {'bf16' if self.dtype == torch.bfloat16 else 'fp32'}"

    @classmethod
    def choose(cls, settings: RuntimeSettings) -> "Hardware":
        device = torch.device(choose_device(settings.device))
        automatic = settings.precision == "auto"
        bf16 = has_fast_bf16(device.type) if automatic else settings.precision == "bf16"
        dtype = torch.bfloat16 if bf16 else torch.float32
        fixed, compiles = (
            device.type == "cuda" if x == "auto" else bool(x)
            for x in (settings.fixed_shapes, settings.compile)
        )
        hardware = cls(device, dtype, fixed, fixed and compiles, settings.workers)
        logger.info("Computing on %s.", hardware)
        return hardware


def choose_device(given: str) -> str:
    """Return "cuda" or "cpu". `auto` takes a GPU that works, and warns of one that does not."""
    if given == "cpu":
        return "cpu"
    if not torch.cuda.is_available():
        obstacle = Gpus.find().obstacle(torch.version.cuda)
    elif not (obstacle := _try_the_gpu()):
        return "cuda"
    if given == "cuda":
        cause = obstacle or "torch finds no GPU. Check that nvidia-smi lists one"
        raise CvlnmError(f"The device is cuda. {cause}, or choose the device cpu.")
    if obstacle:
        logger.warning("%s. The CPU is used. Choose the device cpu if you want that.", obstacle)
    return "cpu"


def _try_the_gpu() -> str:
    """Return why the GPU fails, or "". torch also offers one that is full or too old for it."""
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        said = str(error).partition("\n")[0]
        return f"torch cannot use the GPU ({said}). Free it, or install a torch that supports it"
    return ""


def has_fast_bf16(device: str) -> bool:
    """Tell if the device has fast bf16. Emulated bf16 is several times slower than fp32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if not torch.cpu._is_avx512_bf16_supported():
        return False
    # Intel's vector units multiply bf16 at about half their fp32 rate. Only its tiles gain.
    return torch.cpu._is_amx_tile_supported() or not is_intel_with_avx512()


@cache
def is_intel_with_avx512() -> bool:
    intel = sys.platform == "linux" and "GenuineIntel" in Path("/proc/cpuinfo").read_text()
    return intel and torch.cpu._is_avx512_supported()
