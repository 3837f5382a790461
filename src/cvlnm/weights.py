"""A network's weights in its folder. The safetensors format cannot hold code."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from cvlnm.errors import CvlnmError
from cvlnm.files import replacing

FILE = "weights.safetensors"


def save_weights(network: nn.Module, folder: Path) -> None:
    with replacing(folder / FILE) as partial:
        # Copies, since safetensors refuses tied weights.
        save_file({k: x.contiguous().clone() for k, x in network.state_dict().items()}, partial)


def load_weights(network: nn.Module, folder: Path) -> None:
    try:
        network.load_state_dict(load_file(folder / FILE))
    except (OSError, SafetensorError) as error:
        raise CvlnmError(
            f"{folder / FILE} is missing or damaged ({error}). Copy it again, or delete {folder} "
            "so that the workflow writes it again from its checkpoint."
        ) from error
    except RuntimeError as error:
        raise CvlnmError(
            f"{folder / FILE} does not fit the files beside it. Copy the whole folder again."
        ) from error
