"""The README.md of a model folder. It uses only what training recorded, and scores nothing."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath

import ijson

from cvlnm.data.training_photos import TRAINING_PHOTOS
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.files.text import read_json
from cvlnm.reporting.escaping import for_markdown
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.settings.stored import (
    BACKBONE,
    CAPTION_MEMORY,
    GRID,
    RARITY,
    VOCABULARY,
    GridDescription,
    ModelDescription,
)
from cvlnm.store.step import TITLES, Step

DRAFTERS = {
    "cvlnm": "CVLNM",
    "att2in": "Att2in",
    "updown": "Up-Down",
    "aoanet": "AoANet",
    "transformer": "a Transformer",
    "language-model": "a pretrained language model",
}
HEADER = """---
library_name: cvlnm
pipeline_tag: image-to-text
tags: [image-captioning]
---"""
SCORES = """These are **validation scores that training recorded, not test scores**. They are \
CIDEr-D times 100, by greedy decoding and on training's own tokens. An epoch that was chosen on \
these photos looks better than it is, and none can be compared with a paper's. The experiment's \
`metrics.json` has the test scores once it has been scored."""


def write_model_card(folder: Path, name: str, step: Step, decoding: DecodingSettings) -> None:
    """`folder` is the finished model folder of `step`."""
    homes = sorted(folder.glob("member-*/")) or [folder]
    members = [ModelDescription.read(home) for home in homes]
    vocabulary = Vocabulary.load(homes[0] / VOCABULARY)
    sections = [
        HEADER,
        f"# {for_markdown(name)}",
        "An image captioner that was trained with cvlnm.",
        *_use(members),
        "## Model",
        _bullets(_model(folder, members, decoding)),
        "## Data",
        _bullets(_data(step)),
        "## Scores",
        *_scores(step),
        "## Limits",
        _bullets(_limits(step, vocabulary, members[0].max_words)),
        "## What this folder reveals",
        _bullets(_contents(folder, homes[0], members, vocabulary)),
    ]
    (folder / "README.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")


def _bullets(lines: Iterator[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _use(members: list[ModelDescription]) -> Iterator[str]:
    if members[0].extractor.get("kind") == "imported":
        yield "It was trained on imported features, so it cannot caption a photo by itself."
        return
    own_code = any(member.settings.own_class for member in members)
    flag = " --allow-code" * own_code
    yield (
        f"```\ncvlnm caption THIS_FOLDER photo.jpg{flag}\n"
        f"cvlnm caption OWNER/NAME photo.jpg --revision main{flag}    # from the Hub\n```"
    )
    if own_code:
        yield "It runs the Python files in this folder. Read them before you allow that."


def _model(
    folder: Path, members: list[ModelDescription], decoding: DecodingSettings
) -> Iterator[str]:
    drafters = [DRAFTERS.get(x.settings.drafter, x.settings.drafter) for x in members]
    names = for_markdown(", ".join(dict.fromkeys(drafters)))
    ensemble = f", in an ensemble of {len(members)} models" * (len(members) > 1)
    yield f"Drafter: {names}{ensemble}."
    for each in dict.fromkeys(
        x.settings.language_model for x in members if x.settings.is_pretrained
    ):
        yield (
            f"Language model: {_public_name(each.name)}, which is included. "
            f"Its join is `{each.join}`, and its tuning `{each.tuning}`."
        )
    yield "CMA-DM revises each draft." if members[0].settings.deliberate else "It has one pass."
    if members[0].settings.recalls:
        yield "The second pass also reads the words of like training photos' captions."
    if (folder / "extractor" / GRID).exists():
        grid = GridDescription.read(folder / "extractor").settings
        backbone = _public_name(grid.backbone)
        weights = "" if grid.pretrained else ", with random weights"
        yield f"Features: the grid of the frozen backbone {backbone}{weights}, which is included."
    elif members[0].extractor.get("kind") == "detector":
        yield "Features: the regions of the included detector, which needs detectron2."
        if (own := folder / "extractor" / BACKBONE).exists():
            backbone = _public_name(GridDescription.read(own).settings.backbone)
            yield f"The detector reads the frozen backbone {backbone}, which is included."
    if decoding.consensus:
        memory = ", and a memory of the training captions" * decoding.uses_memory
        yield f"Decoding: consensus with {decoding.consensus} samples{memory}."
    else:
        yield f"Decoding: a beam of {decoding.beam}."
    for name, value in decoding.constraints.items():
        yield f"Decoding has the constraint `{name}`: {for_markdown(str(value))}."
    if decoding.without_module:
        yield f"The {decoding.without_module} module is cut off in decoding."


def _public_name(name: str) -> str:
    is_path = name.startswith((".", "/", "~"))  # Which is the author's business.
    return for_markdown(PurePath(name).name if is_path else name)


def _data(step: Step) -> Iterator[str]:
    settings = step.settings
    yield f"Data set: {for_markdown(settings.dataset)}."
    if not settings.text.is_english:
        yield f"Language: {settings.text.language}."
    photos = next(x for x in step.ancestry if x.name == "photos").folder / "photos.json"
    if photos.exists():
        with photos.open("rb") as file:
            sizes = Counter(ijson.items(file, "item.split"))
        yield (
            f"Photos: {sizes['train']:,} for training, {sizes['val']:,} for validation and "
            f"{sizes['test']:,} for testing."
        )
    if settings.training_captions:
        yield f"Only {settings.training_captions} of each photo's captions were trained on."
    if step.name == "scst" and list(settings.scst.reward) != ["CIDEr"]:
        mix = ", ".join(f"{name} x {weight:g}" for name, weight in settings.scst.reward.items())
        chose = ", and chose its epoch by that" * (settings.scst.keep == "best")
        yield f"SCST rewarded {for_markdown(mix)}{chose}."
    if settings.start_from:
        yield "It was fine-tuned from another model, so it has also seen that model's data."


def _scores(step: Step) -> Iterator[str]:
    runs = list(step.upstream.values()) if step.name == "ensemble" else [step]
    rows = []
    for number, run in enumerate(runs):
        member = f"Member {number}, " * (len(runs) > 1)
        for each in run.ancestry:
            if each.name in TITLES and _was_validated(each):
                rows.append(f"| {member}{TITLES[each.name]} | {_kept(each)} |")
    if not rows:
        yield "No validation score of its training is on record."
        return
    yield SCORES
    yield "\n".join(["| Stage | Kept epoch | Draft | Final caption |", "|---|---|---|---|", *rows])
    if len(runs) > 1:
        yield "Training never scores the ensemble as a whole."


def _was_validated(step: Step) -> bool:
    return (file := step.folder / "training.json").exists() and any(read_json(file)["validation"])


def _kept(step: Step) -> str:
    record = read_json(step.folder / "training.json")
    epoch, history = record["best_epoch"], record["validation"]
    if not epoch:
        return f"None of {len(history)}, as none beat its start | |"
    scores = history[epoch - 1]
    draft = f"{100 * scores['draft_CIDEr']:.1f}" if "draft_CIDEr" in scores else ""
    return f"{epoch} of {len(history)} | {draft} | {100 * scores['CIDEr']:.1f}"


def _contents(
    folder: Path, home: Path, members: list[ModelDescription], vocabulary: Vocabulary
) -> Iterator[str]:
    if any(folder.rglob(CAPTION_MEMORY)):
        yield (
            f"**`{CAPTION_MEMORY}` holds every training caption**, with a summary of its photo's "
            "features. Share it only if you may share those captions."
        )
    yield "The weights may have memorised training captions, and the model may repeat them."
    if vocabulary.tokens_are_words:
        yield f"`{VOCABULARY}` lists words of the training captions, names included, by frequency."
    else:
        yield f"`{VOCABULARY}` has the tokenizer, and may show which pieces the captions use."
    if (home / RARITY).exists():
        yield (
            f"`{RARITY}`, which consensus decoding needs, has each run of up to four words or "
            "pieces that the captions of several training photos share. Whole captions can be "
            "read from it."
        )
    if any(member.settings.has_memory for member in members):
        yield "`triplets.json` has the ConceptNet facts that were chosen for those words."
    if any(member.settings.own_class for member in members):
        yield "The Python files are the author's own, comments included."
    yield (
        f"`{TRAINING_PHOTOS}` has digests of the training photos, so that the model is never "
        "scored on them. Whoever has a photo's file can tell from it whether it was trained on."
    )
    yield (
        "`provenance.json` has the settings, the software's versions and the inputs' checksums. "
        "Of a path that leaves the working folder, it keeps only the last name."
    )


def _limits(step: Step, vocabulary: Vocabulary, max_words: int) -> Iterator[str]:
    if step.settings.smoke_test:
        yield "**It comes from a smoke test, so nothing has checked that it learnt anything.**"
    if step.settings.model.is_pretrained:
        yield "Its pretraining read the web, so it may have seen any public test set."
    if step.settings.demo:
        yield "**It was trained on synthetic drawings, and cannot describe photographs.**"
    unit = "words" if vocabulary.tokens_are_words else "pieces of words"
    yield f"It knows {len(vocabulary.words):,} {unit}, and writes at most {max_words} in a caption."
    yield (
        "It captions every picture, however unlike its training photos, and may name things that "
        "are not there. Do not rely on it where a wrong caption would do harm."
    )
    yield (
        "It repeats the habits and biases of its training captions, such as their guesses at "
        "people's gender and age. These were not measured."
    )
    yield "The licences of its data and of any pretrained weights may limit its use."
