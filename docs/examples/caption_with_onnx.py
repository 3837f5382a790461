"""Captions photos with the file that `cvlnm export` wrote.

pip install onnxruntime numpy pillow
python caption_with_onnx.py captioner.onnx dog.jpg beach.png
"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

END = 3  # The ids up to this one are padding, start, unknown and end. The words follow.

session = onnxruntime.InferenceSession(sys.argv[1])
about = json.loads(session.get_modelmeta().custom_metadata_map["cvlnm"])
unspaced = set(about.get("unspaced", ()))  # Words of Chinese, Japanese, Thai and the like.


def caption(path):
    # Turn the photo upright, put white behind it, and squash it to the backbone's square.
    with Image.open(path) as file:
        is_deep = any(depth in str(file.tile) for depth in ("B;16", "A;16", "', 65535"))
        photo = ImageOps.exif_transpose(file).convert("RGBA")
        # Pillow clips wide numbers, and keeps only the high byte of 16-bit colour.
        if file.mode[0] in "IF" or (is_deep and np.asarray(photo)[..., :3].max() < 32):
            raise ValueError(f"{path} has more than 8 bits a sample. Scale it to 8 bits first.")
    photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo).convert("RGB")
    resampling = Image.Resampling[about["resampling"].upper()]
    pixels = np.asarray(photo.resize((about["size"], about["size"]), resampling))
    (tokens,) = session.run(["caption"], {"pixels": pixels})
    text, spaced = "", False
    for token in tokens[tokens > END].tolist():
        text += " " * (spaced and token not in unspaced) + about["vocabulary"][token]
        spaced = token not in unspaced
    return text


for path in sys.argv[2:]:
    print(path, caption(path), sep="\t")
