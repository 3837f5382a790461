"""Plans a command without Snakemake."""

from pathlib import Path

from cvlnm.plan.named_photos import find_named_photos, user_data_set
from cvlnm.plan.request import Request
from cvlnm.store.code import code_digests
from cvlnm.store.sources import user_file, user_folder

CONFIG = Path(__file__).parents[2] / "config"


def forget_files():
    """Be as a new process, which has not seen the files yet."""
    for reader in (find_named_photos, user_data_set, user_file, user_folder, code_digests):
        reader.cache_clear()


def request_for(presets, overrides, targets=(), config=CONFIG):
    forget_files()
    request = Request(config, presets, overrides)
    request.ask(targets or ["scores"])
    return request
