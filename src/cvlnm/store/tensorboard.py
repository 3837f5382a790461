"""Links each run's TensorBoard log to `results/tensorboard/<experiment>/<stage>/seed-N`."""

import os
import shutil
from pathlib import Path

from filelock import FileLock

from cvlnm.settings.dotted import leaves
from cvlnm.store.ledger import Ledger
from cvlnm.store.step import checkpoints_of


def link_logs(store: Path, dataset: str) -> None:
    with FileLock(store / "ledger.lock"):
        ledger = Ledger.of(store)
        for run, steps in ledger.uses.get(dataset, {}).items():
            for step in steps.values():
                if not (checkpoints := checkpoints_of(store / step)):
                    continue
                seeds = (v for k, v in leaves(ledger.steps[step].settings) if k.endswith("seed"))
                parts = run.partition("/seed-")[0], step.partition("/")[0], f"seed-{next(seeds, 0)}"
                link = store.parent.joinpath("tensorboard", *parts)
                link.parent.mkdir(parents=True, exist_ok=True)
                if link.is_dir() and not link.is_symlink():  # A copy of the results followed it.
                    shutil.rmtree(link)
                link.unlink(missing_ok=True)
                link.symlink_to(os.path.relpath(checkpoints / "tensorboard", link.parent))
