"""Tells whether the disks have room for what a run will store."""

import shutil
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path


def lack_of_room(needed: Mapping[Path, float]) -> list[str]:
    """Return a fault for each disk that is too small for the bytes that its folders will get."""
    existing = {
        path: next(filter(Path.exists, [path, *path.absolute().parents])) for path in needed
    }
    by_disk = defaultdict(list)
    for path in (path for path in needed if needed[path]):
        by_disk[existing[path].stat().st_dev].append(path)
    faults = []
    for paths in by_disk.values():
        total, disk = sum(needed[path] for path in paths), shutil.disk_usage(existing[paths[0]])
        if disk.total and total > disk.free:  # Some network file systems report no size.
            faults.append(
                f"The run will store at least {total / 1e9:,.1f} GB in "
                f"{' and '.join(map(str, paths))}, but that disk has {disk.free / 1e9:,.1f} GB "
                "free. Make room, or move results_dir or data_dir to another disk."
            )
    return faults
