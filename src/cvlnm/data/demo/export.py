"""Writes the demo in the formats of the real data sets, so that it takes the same rules."""

import gzip
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from cvlnm.data.demo.captions import describe, tagged
from cvlnm.data.demo.knowledge import conceptnet_rows
from cvlnm.data.demo.scenes import IMAGE_SIDE, Scene, Shape, choose_scene, draw_scene
from cvlnm.files.atomic import replacing
from cvlnm.files.text import write_json
from cvlnm.settings.data import DemoSettings

CAPTIONS_PER_SCENE = 5
UNTIDY_SHARE = 0.05


def write_demo(folder: Path, settings: DemoSettings) -> None:
    """Write `images/`, `captions.json`, `tags.conllu`, `visual_genome/` and a ConceptNet dump."""
    scenes: dict[str, Scene] = {}
    tags: dict[str, list[tuple[str, str]]] = {}
    entries = []
    for split, size in {
        "train": settings.train,
        "val": settings.val,
        "test": settings.test,
    }.items():
        for index in range(size):
            # A generator for each scene keeps the test split the same when training grows.
            random = Random(f"{settings.seed} {split} {index}")
            filename = f"{split}_{index:05}.jpg"
            scenes[filename] = choose_scene(random)
            captions = describe(scenes[filename], CAPTIONS_PER_SCENE, random)
            tags |= {caption: tagged(caption) for caption in captions}
            sentences = [{"tokens": c.split(), "raw": f"{c.capitalize()}."} for c in captions]
            entries.append({"filename": filename, "split": split, "sentences": sentences})

    _write_images(folder / "images", scenes)
    _write_visual_genome(folder / "visual_genome", scenes, Random(settings.seed))
    write_json(folder / "captions.json", {"dataset": "demo", "images": entries}, indent=None)
    with replacing(folder / "tags.conllu") as partial:
        partial.write_text("".join(map(_conllu, tags.values())), encoding="utf-8")
    with replacing(folder / "conceptnet.csv.gz") as partial:
        partial.write_bytes(gzip.compress("".join(conceptnet_rows()).encode(), mtime=0))


def _conllu(sentence: list[tuple[str, str]]) -> str:
    rows = ([str(n), word, "_", "_", tag, *"_____"] for n, (word, tag) in enumerate(sentence, 1))
    return "".join("\t".join(row) + "\n" for row in rows) + "\n"


def _write_images(folder: Path, scenes: dict[str, Scene]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for filename, scene in scenes.items():
        # Chroma subsampling would smear the colours of small shapes.
        draw_scene(scene).save(folder / filename, quality=95, subsampling=0)


def _write_visual_genome(folder: Path, scenes: dict[str, Scene], random: Random) -> None:
    """Write all scenes' boxes. Held-out scenes are included, for the leakage filter to drop."""
    images, objects, attributes = [], [], []
    object_ids = count(1)
    for image_id, (filename, scene) in enumerate(scenes.items(), start=1):
        images.append(
            {
                "image_id": image_id,
                "url": f"images/{filename}",
                "width": IMAGE_SIDE,
                "height": IMAGE_SIDE,
                "coco_id": None,
                "flickr_id": None,
            }
        )
        boxes = [_box(shape, next(object_ids), random) for shape in scene.shapes]
        described = [
            box | _attributes(shape, random) for box, shape in zip(boxes, scene.shapes, strict=True)
        ]
        objects.append({"image_id": image_id, "objects": boxes})
        attributes.append({"image_id": image_id, "attributes": described})
    write_json(folder / "image_data.json", images, indent=None)
    write_json(folder / "objects.json", objects, indent=None)
    write_json(folder / "attributes.json", attributes, indent=None)


def _box(shape: Shape, object_id: int, random: Random) -> dict[str, Any]:
    name = shape.group.kind
    if random.random() < UNTIDY_SHARE:
        name = random.choice((name.capitalize(), f"{name} ", f"{name}."))
    place = {"x": shape.x, "y": shape.y, "w": shape.side, "h": shape.side}
    return {"object_id": object_id, "names": [name], "synsets": [], **place}


def _attributes(shape: Shape, random: Random) -> dict[str, list[str]]:
    if random.random() < UNTIDY_SHARE:
        return {}
    return {"attributes": [shape.group.colour, shape.group.size]}
