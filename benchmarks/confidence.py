"""How well a model's confidence ranks its own captions, and captions that people have rated."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import torch
import typer
from torch import Tensor

from benchmarks.timing import seconds_of
from cvlnm.data.corpus import target_rows
from cvlnm.data.images import read_image
from cvlnm.data.text import split_words
from cvlnm.data.vocabulary import END, Subwords, Vocabulary
from cvlnm.decoding.confidence import expected_cider, references_of
from cvlnm.decoding.passes import describe, search_for
from cvlnm.evaluation.corpus import corpus_of_pairs
from cvlnm.evaluation.metrics.cider import measure_cider
from cvlnm.evaluation.ratings import Rated, read_ratings
from cvlnm.evaluation.reference_files import ReferenceSet
from cvlnm.models.batches import as_images, pad_regions
from cvlnm.models.products import one_pass
from cvlnm.opening import Opened, open_model
from cvlnm.vision.store import FEATURE_SETS

BATCH_IMAGES = 20


def main(
    model: Path,
    flickr8k: Path,
    photos: Annotated[int, typer.Option(help="How many photos each check takes.")] = 200,
) -> None:
    """MODEL is a model folder. FLICKR8K has `images` and the text files of its release."""
    opened = open_model(model, None, "auto", None, allow_code=False)
    references = ReferenceSet.read(flickr8k / "Flickr8k.token.txt")
    names = (flickr8k / "Flickr_8k.devImages.txt").read_text().split()[:photos]
    own_captions(opened, [flickr8k / "images" / name for name in names], references)
    rated = read_ratings(flickr8k / "ExpertAnnotations.txt", references)
    rated_captions(opened, flickr8k / "images", rated, photos)


def own_captions(opened: Opened, files: Sequence[Path], references: ReferenceSet) -> None:
    vocabulary, seconds = opened.model.vocabulary, np.zeros(2)
    pairs, confidence = [], []
    for file, (caption, samples) in zip(files, sampled(opened, files, seconds), strict=True):
        pairs.append((file.name, vocabulary.decode(caption.tolist())))
        confidence.append(expected_cider(caption[None], samples, vocabulary).item())
    cider = measure_cider(corpus_of_pairs(pairs, references.texts, "ptb"))["CIDEr"]
    assert not isinstance(cider, str), cider
    scores = cider.of_each()
    table = pd.DataFrame({"confidence": confidence, "score": scores})
    lowest, *_, highest = np.array_split(100 * scores[np.argsort(confidence)], 5)
    print(f"Its own captions of {len(files)} validation photos:")
    print(f"  Spearman correlation with CIDEr-D: {spearman(table):.2f}")
    print(f"  CIDEr-D of the lowest and highest fifth: {lowest.mean():.0f}, {highest.mean():.0f}")
    print(f"  Sampling adds {seconds[1] / seconds[0]:.0%} to the time of a caption.")


def rated_captions(opened: Opened, images: Path, rated: Sequence[Rated], photos: int) -> None:
    """Captions are also compared within each photo, where its difficulty plays no part."""
    table = pd.DataFrame(rated).assign(score=[np.mean(each.ratings) for each in rated])
    groups = list(table.groupby("image"))[:photos]
    files, model, parts = [images / str(name) for name, _ in groups], opened.model, []
    for (_, group), (_, samples) in zip(groups, sampled(opened, files, np.zeros(2)), strict=True):
        encoded = [encode(text, model.vocabulary) for text in group["caption"]]
        rows = torch.from_numpy(target_rows(encoded, END, model.max_words)[:, :-1]).to(samples)
        values = expected_cider(rows, samples, model.vocabulary).tolist()
        parts.append(group.assign(confidence=values))
    varied = [x for x in parts if x["score"].nunique() > 1 and x["confidence"].nunique() > 1]
    print(f"Flickr8k-Expert's {sum(map(len, parts))} captions of {len(parts)} photos:")
    print(f"  Spearman correlation with the ratings: {spearman(pd.concat(parts)):.2f}")
    print(f"  Its mean within each of {len(varied)}: {np.mean([*map(spearman, varied)]):.2f}")


def sampled(
    opened: Opened, files: Sequence[Path], seconds: np.ndarray
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield each photo's caption and samples, and add the time of each kind to `seconds`."""
    model, extract, decoding, hardware = opened
    search = search_for(model.to(hardware.device), decoding)

    def of_batch(batch: Sequence[Path]) -> Iterator[tuple[Tensor, Tensor]]:
        reading, regions = seconds_of(lambda: list(extract((x, read_image(x)) for x in batch)))
        columns = [each.columns for _, each in regions]
        sets = [[x.get(name, x["object"]) for x in columns] for name in FEATURE_SETS]
        images = as_images(pad_regions(sets), hardware)
        with one_pass(model, hardware.dtype):
            writing, captions = seconds_of(lambda: describe(model, images, search).final)
            sampling, samples = seconds_of(lambda: references_of(model, images))
        seconds[:] += reading + writing, sampling
        return zip(captions, samples, strict=True)

    for batch in batched(files, BATCH_IMAGES):
        yield from of_batch(batch)


def encode(text: str, vocabulary: Vocabulary) -> list[int]:
    if isinstance(vocabulary, Subwords) and vocabulary.as_written:
        return vocabulary.encode_text(text)
    return vocabulary.encode(split_words(text, vocabulary.splitting))


def spearman(table: pd.DataFrame) -> float:
    return float(table["confidence"].corr(table["score"], method="spearman"))


if __name__ == "__main__":
    typer.run(main)
