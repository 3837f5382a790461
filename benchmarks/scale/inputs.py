"""Writes COCO, Visual Genome and ConceptNet look-alikes, with the real files' counts and fields."""

import gzip
import json
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

PHOTOS, HELD_OUT_PHOTOS, CAPTIONS_EACH = 123_287, 5_000, 5
BOX_PHOTOS, BOXES, BOX_PHOTOS_IN_COCO = 108_077, 3_800_000, 51_498
EDGES, ENGLISH_SHARE, BLOCK_ROWS = 34_000_000, 0.1, 10_000
WORDS, LABELS, TERMS = 28_000, 80_000, 1_200_000
WIDTH, HEIGHT = 64, 48
RELATIONS = ("RelatedTo", "FormOf", "IsA", "DerivedFrom", "Synonym", "UsedFor", "AtLocation")
FILES = {
    "captions": "captions.json",
    "images": "photos",
    "visual_genome": "visual_genome",
    "visual_genome_images": "visual_genome/images",
    "conceptnet": "conceptnet.csv.gz",
}


class Words:
    """Made-up words, drawn by Zipf's law."""

    def __init__(self, random: np.random.Generator) -> None:
        syllables = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
        spelt = chain.from_iterable(product(syllables, repeat=n) for n in (1, 2, 3, 4))
        self._all, self._random = ["".join(word) for word in islice(spelt, TERMS)], random

    def among(self, count: int, power: float = 1.3) -> Iterator[str]:
        chances = np.arange(1.0, count + 1) ** -power
        while True:
            drawn = self._random.choice(count, 100_000, p=chances / chances.sum())
            yield from (self._all[place] for place in drawn.tolist())


def write_inputs(folder: Path, share: float) -> None:
    random = np.random.default_rng(0)
    words = Words(random)
    Image.effect_noise((WIDTH, HEIGHT), 60).convert("RGB").save(photo := BytesIO(), "JPEG")
    photos, box_photos = round(share * PHOTOS), round(share * BOX_PHOTOS)
    for name, count in (("images", photos), ("visual_genome_images", box_photos)):
        (folder / FILES[name]).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            (folder / FILES[name] / f"{name}{number}.jpg").write_bytes(photo.getvalue())
    records = captioned(photos, max(1, round(share * HELD_OUT_PHOTOS)), words, random)
    write_list(folder / FILES["captions"], records, '{"dataset": "coco", "images": ', "}")
    write_visual_genome(folder / FILES["visual_genome"], box_photos, photos, words)
    write_dump(folder / FILES["conceptnet"], round(share * EDGES), words, random)


def write_list(path: Path, records: Iterable[Any], before: str = "", after: str = "") -> None:
    with path.open("w") as file:
        file.write(before + "[")
        file.writelines(", " * bool(n) + json.dumps(record) for n, record in enumerate(records))
        file.write("]" + after)


def captioned(
    count: int, held_out: int, words: Words, random: np.random.Generator
) -> Iterator[dict[str, Any]]:
    drawn = words.among(WORDS)
    for number in range(count):
        ids = range(number * CAPTIONS_EACH, (number + 1) * CAPTIONS_EACH)
        captions = (list(islice(drawn, n)) for n in 8 + random.poisson(2.5, CAPTIONS_EACH))
        yield {
            "filename": f"images{number}.jpg",
            "imgid": number,
            "cocoid": number,
            "split": ("val", "test", "train")[min(number // held_out, 2)],
            "sentids": list(ids),
            "sentences": [
                {"tokens": tokens, "raw": f"{' '.join(tokens)}.", "imgid": number, "sentid": i}
                for i, tokens in zip(ids, captions, strict=True)
            ],
        }


def write_visual_genome(folder: Path, count: int, photos: int, words: Words) -> None:
    in_coco = count * BOX_PHOTOS_IN_COCO // BOX_PHOTOS
    images = (
        {
            "image_id": number,
            "url": f"VG_100K/visual_genome_images{number}.jpg",
            "width": WIDTH,
            "height": HEIGHT,
            "coco_id": number * photos // in_coco if number < in_coco else None,
            "flickr_id": None,
        }
        for number in range(count)
    )
    write_list(folder / "image_data.json", images)
    for key in ("objects", "attributes"):
        write_list(folder / f"{key}.json", boxed(count, key, words))


def boxed(count: int, key: str, words: Words) -> Iterator[dict[str, Any]]:
    """Yield the records of `objects.json` or `attributes.json`. Both list every box."""
    random, labels = np.random.default_rng(1), words.among(LABELS)
    for number in range(count):
        ids = range(number * BOXES // BOX_PHOTOS, (number + 1) * BOXES // BOX_PHOTOS)
        corners = random.integers(4, HEIGHT // 2, (len(ids), 4)).tolist()
        boxes = []
        for i, corner, attributes in zip(ids, corners, random.poisson(0.74, len(ids)), strict=True):
            name = next(labels)
            box = {"object_id": i, "names": [name], "synsets": [f"{name}.n.01"]}
            box |= dict(zip("xywh", corner, strict=True))
            own = list(islice(labels, attributes)) if key == "attributes" else None
            boxes.append(box | ({"attributes": own} if own else {"merged_object_ids": []}))
        yield {"image_id": number, key: boxes}


def write_dump(path: Path, rows: int, words: Words, random: np.random.Generator) -> None:
    """Write a ConceptNet dump. English rows are drawn anew, and all others repeat one block."""
    terms = words.among(TERMS, power=0.8)

    def block(language: str, size: int) -> bytes:
        lines = []
        for kind, weight in random.integers(len(RELATIONS), size=(size, 2)).tolist():
            ends = (f"/c/{language}/{next(terms)}" for _ in range(2))
            parts = [f"/r/{RELATIONS[kind]}", *ends]
            details = (
                '{"dataset": "/d/wiktionary/en", "license": "cc:by-sa/4.0", "sources": '
                '[{"contributor": "/s/resource/wiktionary/en", "process": '
                f'"/s/process/wikiparsec/2"}}], "weight": {1 + weight / 4}}}'
            )
            lines.append("\t".join([f"/a/[{'/,'.join(parts)}/]", *parts, details]) + "\n")
        return gzip.compress("".join(lines).encode(), compresslevel=6)

    english = round(ENGLISH_SHARE * BLOCK_ROWS)
    others = block("fr", BLOCK_ROWS - english)
    with path.open("wb") as file:
        for _ in range(max(1, rows // BLOCK_ROWS)):
            file.write(block("en", english) + others)
