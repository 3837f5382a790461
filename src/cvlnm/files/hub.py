"""Model folders on the Hugging Face Hub."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json

NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
FILES = ["*.json", "*.safetensors", "*.py", "*.jinja", "README.md"]
"""A repository may hold more than the model, such as its export."""


def fetch_model(name: str, revision: str, is_captioner: Callable[[Any], bool]) -> Path:
    """Download a model, and return its folder in the Hub's cache.

    It must be a model folder, or have a `config.json` that passes `is_captioner`.
    """
    if not (NAME.fullmatch(name) and revision):
        raise CvlnmError(
            f"{name} with the revision {revision!r} is no model on the Hugging Face Hub. Give "
            "OWNER/NAME with a branch, tag or commit, or give a folder without a revision."
        )
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        # First one small file, so that another library's model is refused before its weights come.
        try:
            hf_hub_download(name, "decoding.json", revision=revision)
        except EntryNotFoundError:
            if not is_captioner(
                read_json(Path(hf_hub_download(name, "config.json", revision=revision)))
            ):
                raise
        return Path(snapshot_download(name, revision=revision, allow_patterns=FILES))
    except Exception as error:  # The Hub, the network and the disk each fail in their own way.
        reason = str(error).strip().partition("\n")[0].removesuffix(".")
        raise CvlnmError(
            f"{name} cannot be downloaded at the revision {revision} ({type(error).__name__}: "
            f"{reason}). Check the name, the revision and the connection, and that the repository "
            "is a cvlnm model folder or a captioner. A private one needs `hf auth login`."
        ) from error
