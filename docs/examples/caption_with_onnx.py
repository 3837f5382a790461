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
        photo = ImageOps.exif_transpose(file).convert("RGBA")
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
