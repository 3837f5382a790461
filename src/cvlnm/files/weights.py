"""A network's weights in its folder. The safetensors format cannot hold code."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import follow_umask, replacing
from cvlnm.files.folders import COPY_AGAIN

FILE = "weights.safetensors"


def save_weights(network: nn.Module, folder: Path) -> None:
    save_tensors(network.state_dict(), folder / FILE)


def load_weights(network: nn.Module, folder: Path, built_from: str = "the files beside it") -> None:
    try:
        network.load_state_dict(load_tensors(folder / FILE))
    except RuntimeError as error:
        raise CvlnmError(f"{folder / FILE} does not fit {built_from}. {COPY_AGAIN}") from error


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    with replacing(path) as partial:
        # Copies, since safetensors refuses tied weights.
        save_file({name: x.contiguous().clone() for name, x in tensors.items()}, partial)
        follow_umask(partial)


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, RuntimeError, SafetensorError) as error:
        raise CvlnmError(
            f"{path} is missing or damaged ({error}). Copy it again, or delete {path.parent} so "
            "that the workflow writes it again from its checkpoint."
        ) from error
