"""Plans a command without Snakemake."""

from pathlib import Path

from cvlnm.command.request import Request
from cvlnm.stages.shared.named_photos import find_named_photos, user_data_set
from cvlnm.store.sources import user_file, user_folder

CONFIG = Path(__file__).parents[2] / "config"


def request_for(presets, overrides, targets=(), config=CONFIG):
    """As a new process would, which has not seen the files yet."""
    for reader in (find_named_photos, user_data_set, user_file, user_folder):
        reader.cache_clear()
    request = Request(config, presets, overrides)
    request.ask(targets or ["scores"])
    return request
