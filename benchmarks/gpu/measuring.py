"""What several timed parts share."""

from itertools import cycle, islice
from pathlib import Path

from benchmarks.gpu.part import ALONE, Findings
from benchmarks.photos import SIZES, write_photos
from benchmarks.timing import seconds_of
from cvlnm.data.images import read_image
from cvlnm.runtime.allocator import keep_freed_memory
from cvlnm.runtime.feeding import read_ahead
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings import RuntimeSettings
from cvlnm.vision.extractors import Extractor


def default_hardware(device: str) -> Hardware:
    """Set the process up as a job does, and return the default hardware for the device."""
    keep_freed_memory()
    return Hardware.choose(RuntimeSettings(device=device))


def photos_per_second(
    extract: Extractor, folder: Path, hardware: Hardware, on_a_gpu: int
) -> Findings:
    """Time extraction from files to features on the host, after one pass to warm up."""
    files = [folder / image.file for image in write_photos(folder, len(SIZES))]
    files = list(islice(cycle(files), on_a_gpu if hardware.on_gpu else len(files)))

    def count_regions() -> int:
        photos = enumerate(read_ahead(read_image, files, hardware.workers))
        return sum(len(regions.columns["object"]) for _, regions in extract(photos))

    yield ALONE
    count_regions()
    seconds, regions = seconds_of(count_regions)
    yield {
        "photos_per_second": len(files) / seconds,
        "regions_a_photo": regions / len(files),
        "workers": hardware.workers,
    }
