"""The device and precision that a job computes with."""

import logging
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from cvlnm.errors import CvlnmError
from cvlnm.settings import RuntimeSettings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    fixed_shapes: bool = False
    compiles: bool = False

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def records_graphs(self) -> bool:
        return self.on_gpu and self.fixed_shapes

    @property
    def path(self) -> str:
        """How the loops over words run."""
        shapes = "in fixed shapes" if self.fixed_shapes else "dropping captions as they end"
        return "as CUDA graphs" if self.records_graphs else shapes

    def __str__(self) -> str:
        name = torch.cuda.get_device_name() if self.on_gpu else "the CPU"
        return f"{name} in {'bf16' if self.dtype == torch.bfloat16 else 'fp32'}"

    @classmethod
    def choose(cls, settings: RuntimeSettings) -> "Hardware":
        if settings.device == "cuda" and not torch.cuda.is_available():
            raise CvlnmError("runtime.device is cuda, but torch finds no GPU. Set it to cpu.")
        automatic = settings.precision == "auto"
        bf16 = has_fast_bf16(settings.device) if automatic else settings.precision == "bf16"
        dtype = torch.bfloat16 if bf16 else torch.float32
        device = torch.device(settings.device)
        fixed, compiles = (
            device.type == "cuda" if x == "auto" else bool(x)
            for x in (settings.fixed_shapes, settings.compile)
        )
        hardware = cls(device, dtype, fixed, fixed and compiles)
        logger.info("Computing on %s.", hardware)
        return hardware


def has_fast_bf16(device: str) -> bool:
    """Emulated bf16 is several times slower than fp32, so it does not count."""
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
