"""How often the documented example gives a photo the caption that `cvlnm caption` gives it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from cvlnm.data.names import is_photo, names_in

PHOTOS = 200
EXAMPLE = Path(__file__).parents[1] / "docs/examples/caption_with_onnx.py"
CVLNM = [sys.executable, "-c", "from cvlnm.cli import app; app()"]


def main(model: Path, images: Path, python: Path) -> None:
    """PYTHON is that of an environment with only onnxruntime, numpy and Pillow."""
    if not subprocess.run([python, "-I", "-c", "import torch"], capture_output=True).returncode:
        raise typer.BadParameter(f"{python} has torch.")
    photos = [images / name for name in names_in(images) if is_photo(name)][:PHOTOS]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call([*CVLNM, "export", model, file := Path(folder, "model.onnx")])
        lines = subprocess.check_output([python, "-I", EXAMPLE, file, *photos], text=True)
    entries = json.loads(subprocess.check_output([*CVLNM, "caption", model, *photos, "--json"]))
    expected = [f"{entry['image']}\t{entry['caption']}" for entry in entries]
    same = sum(ours == theirs for ours, theirs in zip(lines.splitlines(), expected, strict=True))
    distinct = len({entry["caption"] for entry in entries})
    print(f"{same} of {len(photos)} captions are the same, and {distinct} are distinct")


if __name__ == "__main__":
    typer.run(main)
