"""Sets a job's process up, with its log and its processors, and ends it on an error."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import explaining_refusals
from cvlnm.files.progress import hide_library_bars
from cvlnm.runtime.allocator import keep_freed_memory
from cvlnm.runtime.usage import SUFFIX, recorder


def processors() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def performing(log: Path, threads: int, quiet: bool = False) -> Iterator[None]:
    logging.raiseExceptions = False  # On a full disk, the job's own error says it better.
    logger = logging.getLogger("cvlnm")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.ERROR if quiet else logging.INFO)
    try:
        with explaining_refusals(log.parent):
            logger.addHandler(file := logging.FileHandler(log, encoding="utf-8"))
            file.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
            recorder.handlers = [logging.FileHandler(log.with_suffix(SUFFIX), delay=True)]
            # torch reads these when it is imported, which takes seconds and may never be needed.
            os.environ.update(OMP_NUM_THREADS=str(threads), MKL_NUM_THREADS=str(threads))
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(threads)
            keep_freed_memory()
            hide_library_bars()
            yield
    except CvlnmError as error:
        logger.error("Error: %s", error)
        sys.exit(1)
    except Exception:
        logger.exception("The job failed")
        sys.exit(1)
