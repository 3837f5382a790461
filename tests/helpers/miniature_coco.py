"""The demo's scenes, packed as the archives of config/coco.yaml are."""

import gzip
import hashlib
import json
import struct
from io import BytesIO
from pathlib import Path

import torch
from timm.models.resnet import BasicBlock, ResNet

from cvlnm.data.demo import write_demo
from cvlnm.evaluation.metrics.spice import CORENLP_JARS
from cvlnm.files.text import read_json
from cvlnm.settings.data import DemoSettings, Download
from cvlnm.settings.layers import read_yaml
from tests.helpers.loopback import zipped

CONFIG = Path(__file__).parents[2] / "config"
# The ids of each folder's photos, and of each of Karpathy's splits.
FOLDERS = {"train2014": range(20), "val2014": range(20, 32), "test2014": range(32, 37)}
SPLITS = {"train": range(20), "restval": range(20, 24), "val": range(24, 28), "test": range(28, 32)}


def archives(scratch):
    write_demo(scratch, DemoSettings(train=35, val=1, test=1))
    scenes = read_json(scratch / "captions.json")["images"]
    photos = [(scratch / "images" / scene["filename"]).read_bytes() for scene in scenes]
    return {
        **coco(scenes, photos),
        **visual_genome(scratch / "visual_genome", photos),
        "conceptnet-assertions-5.7.0.csv.gz": (scratch / "conceptnet.csv.gz").read_bytes(),
        "resnet101_a1_0-cdcb52a9.pth": resnet(),
        **metric_files(),
    }


def metric_files():
    """CoreNLP's jars are stand-ins, with which SPICE must fail and be skipped."""
    words = ("a", "the", "circle", "square", "red", "blue")
    vectors = b"".join(f"{w} ".encode() + struct.pack("2f", i, 1) for i, w in enumerate(words))
    return {
        **dict.fromkeys(CORENLP_JARS, b"no jar"),
        "word2vec-google-news-300.gz": gzip.compress(b"6 2\n" + vectors),
        "stopwords.txt": b"the\n",
        "synonyms.txt": b"circle, disc\nsquare\n",
    }


def coco(scenes, photos):
    folders = {i: folder for folder, ids in FOLDERS.items() for i in ids}
    names = {i: f"COCO_{folder}_{i:012}.jpg" for i, folder in folders.items()}
    karpathy = [
        scenes[i] | {"filepath": folders[i], "filename": names[i], "cocoid": i, "split": split}
        for split, ids in SPLITS.items()
        for i in ids
    ]
    files, annotations = {}, {}
    for folder, ids in FOLDERS.items():
        content = {f"{folder}/{names[i]}": photos[i] for i in ids}
        files[f"{folder}.zip"] = zipped({f"{folder}/": "", **content})
        listing = {"images": [{"id": i, "file_name": names[i]} for i in ids]}
        if folder == "test2014":
            content = {"annotations/image_info_test2014.json": json.dumps(listing)}
            files["image_info_test2014.zip"] = zipped(content)
            continue
        captions = [
            {"image_id": i, "caption": s["raw"]} for i in ids for s in scenes[i]["sentences"]
        ]
        for kind, records in (("captions", captions), ("instances", []), ("person_keypoints", [])):
            text = json.dumps(listing | {"annotations": records, "categories": []})
            annotations[f"annotations/{kind}_{folder}.json"] = text
    splits = {"dataset_coco.json": json.dumps({"images": karpathy}), "dataset_flickr8k.json": "{}"}
    return files | {
        "annotations_trainval2014.zip": zipped(annotations),
        "caption_datasets.zip": zipped(splits),
    }


def visual_genome(folder, photos):
    """It has all photos of train2014 and val2014, and an empty file."""
    records = read_json(folder / "image_data.json")[:33]
    parts = {"VG_100K": {}, "VG_100K_2": {}}
    for i, record in enumerate(records):
        part = list(parts)[i % 2]
        name = f"{part}/{record['image_id']}.jpg"
        record |= {"url": f"http://127.0.0.1/{name}", "coco_id": i if i < 32 else None}
        parts[part][name] = photos[i] if i < 32 else b""
    texts = {name: (folder / name).read_text() for name in ("objects.json", "attributes.json")}
    texts["image_data.json"] = json.dumps(records)
    return {
        "images.zip": zipped(parts["VG_100K"]),
        "images2.zip": zipped(parts["VG_100K_2"]),
        **{f"{name}.zip": zipped({name: text}) for name, text in texts.items()},
    }


def resnet():
    torch.manual_seed(0)
    network = ResNet(BasicBlock, (1, 1, 1, 1), channels=(8, 16, 32, 64))
    torch.save(network.state_dict(), buffer := BytesIO())
    return buffer.getvalue()


def stanza_files(tagger, url):
    models = {"tokenize": b"unused on pretokenised text", "pos": Path(tagger).read_bytes()}
    english = {kind: {"toy": {"md5": hashlib.md5(m).hexdigest()}} for kind, m in models.items()}
    english |= {"lang_name": "English", "packages": {"default": dict.fromkeys(models, "toy")}}
    index = {"url": url + "/{filename}", "en": english}
    files = {f"{kind}/toy.pt": model for kind, model in models.items()}
    return files | {"resources_1.15.0.json": json.dumps(index).encode()}


def scaled_down(server):
    """What turns a COCO preset into one of the tiny preset's size, with every row on loopback."""
    tiny = read_yaml(CONFIG / "tiny.yaml")
    sections = ("corpus", "visual_genome", "object_branch", "attribute_branch", "features", "model")
    rows = {}
    for name, row in read_yaml(CONFIG / "coco.yaml")["downloads"].items():
        file = Download(**row).file_name
        rows[name] = {"url": f"{server.url}/{file}", "size": 0}
        if row["folder"].endswith("/images"):
            rows[name]["photos"] = 0
        if "sha256" in row and file in server.files:
            rows[name]["sha256"] = hashlib.sha256(server.files[file]).hexdigest()
    detector = {"depth": 10, "short_side": 96, "long_side": 96, "anchors": [20, 36], "pooling": 4}
    return {section: tiny[section] for section in sections} | {
        "smoke_test": True,
        "downloads": rows,
        "detector": detector | tiny["detector"],
        "features": tiny["features"] | {"shards": 1},
        "triplets": tiny["triplets"],
        "xe": {"epochs": 1},
        "scst": {"epochs": 1},
        "tags": {"shards": 2},
        "scoring": {"meteor": False, "spice_shards": 2},
    }
