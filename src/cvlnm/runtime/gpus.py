"""Gives each job GPUs that no other job of this user is using on the machine."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cvlnm.errors import CvlnmError
from cvlnm.runtime.devices import Gpus, cuda_of_torch

POLL_SECONDS = 1

logger = logging.getLogger(__name__)


@contextmanager
def own_gpus(count: int) -> Iterator[None]:
    """Waits until `count` are free, and hides all others. Call it before CUDA starts."""
    with ExitStack() as held:
        if count:
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(_claim(count, held))
        yield


def _claim(count: int, held: ExitStack) -> list[str]:
    gpus = Gpus.find()
    if obstacle := gpus.obstacle(cuda_of_torch(), count):
        raise CvlnmError(f"This job needs a GPU. {obstacle}, or set runtime.device to cpu.")
    if not (visible := list(gpus.visible)):
        raise CvlnmError(
            "This job needs a GPU, but nvidia-smi finds no GPU. On a cluster, check "
            "runtime.gpu_partition. Or set runtime.device to cpu."
        )
    folder = Path(tempfile.gettempdir(), f"cvlnm-gpus-{os.getuid()}")
    claimed: list[str] = []
    logger.info("Taking %d of %d GPUs, as soon as they are free.", count, len(visible))
    # One job claims at a time, or two could each hold half of what both need.
    with FileLock(folder / "queue.lock"):
        while True:
            for gpu in visible:
                with suppress(Timeout):
                    held.enter_context(FileLock(folder / f"{gpu}.lock", timeout=0))
                    claimed.append(gpu)
                if len(claimed) == count:
                    return claimed
            visible = [gpu for gpu in visible if gpu not in claimed]
            time.sleep(POLL_SECONDS)
