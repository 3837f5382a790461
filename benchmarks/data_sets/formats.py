"""Writes a corpus in each format, with the library of that format's makers.

Each writer returns the settings of `data`. A container is one file, which grows with the corpus.
"""

import csv
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import datasets
import pyarrow.parquet as pq
import webdataset


class Sample(NamedTuple):
    name: str
    photo: bytes
    captions: list[str]


type Data = dict[str, str]


def write_photos(samples: Sequence[Sample], folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    for sample in samples:
        (folder / sample.name).write_bytes(sample.photo)
    return str(folder)


def as_dataset(samples: Sequence[Sample]) -> datasets.Dataset:
    columns = {
        "image": [{"bytes": sample.photo, "path": sample.name} for sample in samples],
        "caption": [sample.captions for sample in samples],
    }
    features = {"image": datasets.Image(), "caption": [datasets.Value("string")]}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def write_csv(samples: Sequence[Sample], folder: Path) -> Data:
    images = write_photos(samples, folder / "photos")
    with (path := folder / "captions.csv").open("w", newline="") as file:
        rows = [(sample.name, text) for sample in samples for text in sample.captions]
        csv.writer(file).writerows([("image", "caption"), *rows])
    return {"captions": str(path), "images": images}


def write_parquet(samples: Sequence[Sample], folder: Path, row_group: int = 10) -> Data:
    folder.mkdir(parents=True, exist_ok=True)
    as_dataset(samples).to_parquet(folder / "corpus.parquet", batch_size=row_group)
    return {"captions": str(folder)}


def write_one_row_group(samples: Sequence[Sample], folder: Path) -> Data:
    """Write Parquet with pyarrow's defaults, as pandas does."""
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(as_dataset(samples).data.table, path := folder / "corpus.parquet")
    return {"captions": str(path)}


def write_arrow(samples: Sequence[Sample], folder: Path) -> Data:
    as_dataset(samples).save_to_disk(folder, num_shards=1)
    return {"captions": str(folder)}


def write_webdataset(samples: Sequence[Sample], folder: Path) -> Data:
    folder.mkdir(parents=True, exist_ok=True)
    with webdataset.TarWriter(str(folder / "shard-000000.tar"), mtime=0) as shard:
        for name, photo, captions in samples:
            key, suffix = name.split(".")
            shard.write({"__key__": key, suffix: photo, "txt": "\n".join(captions)})
    return {"captions": str(folder)}


def write_side_files(samples: Sequence[Sample], folder: Path) -> Data:
    write_photos(samples, folder)
    for sample in samples:
        (folder / sample.name).with_suffix(".txt").write_text("\n".join(sample.captions) + "\n")
    return {"captions": str(folder)}


def write_llava(samples: Sequence[Sample], folder: Path) -> Data:
    images, question = write_photos(samples, folder / "photos"), "<image>\nDescribe the photo."
    records = [
        {
            "id": f"{sample.name}-{number}",
            "image": sample.name,
            "conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": text}],
        }
        for sample in samples
        for number, text in enumerate(sample.captions)
    ]
    (path := folder / "chat.json").write_text(json.dumps(records))
    return {"captions": str(path), "images": images}


WRITERS: dict[str, Callable[[Sequence[Sample], Path], Data]] = {
    "csv": write_csv,
    "parquet": write_parquet,
    "one-row-group": write_one_row_group,
    "arrow": write_arrow,
    "webdataset": write_webdataset,
    "side-files": write_side_files,
    "llava": write_llava,
}
