"""The jobs that run a trained model over a split. They use fp32, so batches do not matter."""

import logging
from functools import partial
from itertools import batched

from tqdm import tqdm

from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.passes import describe
from cvlnm.evaluation.diagnostics import (
    BATCH_IMAGES,
    follow_references,
    greedy_cider,
    position_guess_accuracy,
)
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.files import write_json
from cvlnm.pipeline.job import Job
from cvlnm.pipeline.model_inputs import ModelInputs

logger = logging.getLogger(__name__)


def decode_captions(job: Job) -> None:
    inputs = ModelInputs(job)
    model, split = inputs.model(), inputs.split(job.step.choices["split"])
    search = partial(beam_search, settings=job.settings.decoding)
    entries = []
    for places in tqdm(list(batched(range(len(split)), BATCH_IMAGES)), "Decoding", mininterval=1):
        captions = describe(model, split.images(places), search)
        for place, draft, final in zip(places, *(x.tolist() for x in captions), strict=True):
            entry = {"image_id": split.photos[place].id, "caption": model.vocabulary.decode(final)}
            if model.deliberator:
                entry["draft"] = model.vocabulary.decode(draft)
            entries.append(entry)
    write_json(job.output.captions, entries)
    logger.info("Captioned %d photos.", len(entries))


def diagnose_model(job: Job) -> None:
    inputs, name = ModelInputs(job), job.step.choices["split"]
    model, split, targets = inputs.model(), inputs.split(name), inputs.targets()
    scorer = TokenScorer(split.photos, model.vocabulary, count_end=False)
    findings = {
        **greedy_cider(model, split, scorer),
        "shuffled_CIDEr": greedy_cider(model, split, scorer, shuffle=True)["CIDEr"],
        **follow_references(model, split, targets),
        "position_guess_accuracy": position_guess_accuracy(inputs.split("train"), split, targets),
    }
    write_json(job.output.diagnostics, {"split": name, "images": len(split), **findings})
