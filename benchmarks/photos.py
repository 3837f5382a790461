"""Generated photos of COCO's usual sizes, whose JPEG files are about as large as COCO's."""

from pathlib import Path

import numpy as np
from PIL import Image

from cvlnm.data.boxes import BoxedImage

SIZES = (640, 480), (640, 427), (480, 640), (640, 480), (500, 375), (427, 640)
OBJECTS, ATTRIBUTES, BOXES = 305, 103, 20


def photo(number: int) -> Image.Image:
    """Draw blotches with a grain, since plain noise takes far longer to decode."""
    random, (width, height) = np.random.default_rng(number), SIZES[number % len(SIZES)]
    coarse = Image.fromarray(random.integers(200, size=(height // 16, width // 16, 3), dtype="u1"))
    blotches = np.asarray(coarse.resize((width, height), Image.Resampling.BILINEAR))
    return Image.fromarray(blotches + random.integers(24, size=(height, width, 1), dtype="u1"))


def write_photos(folder: Path, count: int) -> list[BoxedImage]:
    """Write JPEG files, and return them with random boxes that have an object and an attribute."""
    images = []
    for number in range(count):
        random, image = np.random.default_rng(number), photo(number)
        image.save(folder / (file := f"{number}.jpg"), quality=95)
        near = random.uniform(0, 0.5, (BOXES, 2))
        boxes = np.hstack([near, near + random.uniform(0.1, 0.5, (BOXES, 2))]) * (2 * image.size)
        objects = random.integers(OBJECTS, size=BOXES).tolist()
        attributes = random.integers(ATTRIBUTES, size=(BOXES, 1)).tolist()
        images.append(BoxedImage(file, "", list(map(tuple, boxes.tolist())), objects, attributes))
    return images
