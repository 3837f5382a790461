"""Measures a model on a split, in process: for validation, and to see what it has learnt."""

from collections import defaultdict
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import PAD
from cvlnm.decoding.ensemble import AnyModel
from cvlnm.decoding.passes import evaluating
from cvlnm.decoding.sampling import greedy
from cvlnm.decoding.teacher_forcing import join_traces, teacher_force
from cvlnm.decoding.whole_split import batch_images, describe_all
from cvlnm.evaluation.token_scores import Scorer
from cvlnm.language.modules import ALL_MODULES
from cvlnm.models.batches import PhotoSplit, Targets
from cvlnm.models.decoder import Images
from cvlnm.runtime.graphs import replayed


def greedy_cider(
    model: AnyModel,
    split: PhotoSplit,
    scorer: Scorer,
    shuffle: bool = False,
    reward: Scorer | None = None,
) -> dict[str, float]:
    """Score greedy captions. With `shuffle`, references judge another photo's caption."""
    places = np.random.default_rng(0).permutation(len(split)) if shuffle else np.arange(len(split))
    captions = describe_all(model, split, np.roll(places, int(shuffle)).tolist(), greedy)
    scores = {"CIDEr": scorer(places, captions.final).mean().item()}
    if reward:
        scores["reward"] = reward(places, captions.final).mean().item()
    if model.deliberator:
        scores["draft_CIDEr"] = scorer(places, captions.draft).mean().item()
    return scores


def follow_references(model: AnyModel, split: PhotoSplit, targets: Targets) -> dict[str, float]:
    """Means over the references' tokens, with the drafter given the words before each."""
    values: dict[str, list[Tensor]] = defaultdict(list)
    measure = replayed(partial(_measure_tokens, model), split.hardware, "validation")
    with evaluating(model):
        for batch in targets.in_order(split, batch_images(model, split.hardware)):
            for name, own in measure(batch.images, batch.words, batch.modules).items():
                values[name].append(own)
    present = torch.cat(values.pop("present"))
    joined = {name: torch.cat(parts)[present] for name, parts in values.items()}
    top = joined.pop("top_triplet", None)
    means = {name: x.double().mean().item() for name, x in joined.items()}
    return means | ({} if top is None else {"distinct_top_triplets": len(top.unique())})


def _measure_tokens(
    model: AnyModel, images: Images, words: Tensor, modules: Tensor
) -> dict[str, Tensor]:
    context, rows = model.prepare_drafting(images), images.rows(len(words) // len(images.mask))
    drafted = teacher_force(model.drafter, context, rows, words)
    losses = F.cross_entropy(drafted.logits, drafted.aligned(words), reduction="none")
    values = {"present": drafted.present, "draft_loss": losses}
    if "modules" in drafted.traces[0]:
        chosen = join_traces(drafted.traces, "modules").argmax(1)
        values["module_accuracy"] = chosen == drafted.aligned(modules)
    if "memory" in drafted.traces[0]:
        attention = join_traces(drafted.traces, "memory")
        values["memory_entropy"] = torch.special.entr(attention).sum(1)
        values["top_triplet"] = attention.argmax(1)
    return values


def position_guess_accuracy(train: PhotoSplit, split: PhotoSplit, targets: Targets) -> float:
    """Return the accuracy of guessing each position's most frequent module in training."""

    def counts(of: PhotoSplit) -> Tensor:
        rows = of.all_rows()
        modules, present = targets.modules[rows], targets.words[rows] != PAD
        return torch.stack([((modules == m) & present).sum(0) for m in range(len(ALL_MODULES))])

    tested = counts(split)
    return (tested.gather(0, counts(train).argmax(0, keepdim=True)).sum() / tested.sum()).item()
