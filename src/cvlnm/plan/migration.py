"""Brings a store of an earlier release up to date. Keys never change, so sound steps stay.

A wrong step, and all that was made from it, is renamed to `<key>-wrong` and so is made again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

from cvlnm.data.containers import in_stored_order
from cvlnm.data.images import may_be_deep
from cvlnm.data.photos import load_photos
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import fingerprint
from cvlnm.files.text import read_json, write_json
from cvlnm.plan.keys import FORMER_DEFAULTS
from cvlnm.plan.reasons import changed_settings
from cvlnm.plan.request import Request
from cvlnm.settings.dotted import leaves
from cvlnm.settings.stored import GRID, GridDescription
from cvlnm.store import feature_reuse as reuse
from cvlnm.store.ledger import FORMAT, Ledger, changing
from cvlnm.store.sources import file_digests, user_files
from cvlnm.store.step import RUN_POINTER, Step, checkpoints_of, extractor_folder
from cvlnm.store.training import CLASS_TOKEN
from cvlnm.vision.store import places_in


def migrate(request: Request, is_dry: bool) -> list[str]:
    """Return a warning of what is made again, if anything is. A dry run changes nothing."""
    store = request.store
    if not (store / "ledger.json").exists():
        return []
    with nullcontext(Ledger.of(store)) if is_dry else changing(store) as ledger:
        wrong: dict[str, str] = {}
        if ledger.format < FORMAT:
            ledger.format = FORMAT
            for entry in ledger.steps.values():
                entry.migrated = True
            wrong |= dict.fromkeys(_part_runs(store, ledger, is_dry), "shared its checkpoints")
        for step in request.needed():
            if step.id in ledger.steps and ledger.steps[step.id].migrated and _is_misfed(step):
                wrong[step.id] = "did not feed the backbone as its makers do"
        if not is_dry:
            _set_aside(wrong, store, ledger)
    _check_defaults(request, ledger)
    for step in () if is_dry else request.pending():
        if step.name == "features":
            _describe_shards(step, ledger)
    return [
        f"{name} of an earlier release {fault}. A real run makes it again, with all that follows."
        for name, fault in wrong.items()
    ]


def _set_aside(wrong: Collection[str], store: Path, ledger: Ledger) -> None:
    """Rename the wrong steps last, so that after a kill they still lead to their descendants."""
    for name in sorted(ledger.with_descendants(wrong), key=lambda name: name in wrong):
        if (folder := store / name).exists():
            folder.rename(f"{folder}-wrong")
            # As a run of its own, its checkpoints can be pruned with it.
            ledger.steps[f"{name}-wrong"] = ledger.steps[name].model_copy(update={"run": name})


def _is_misfed(step: Step) -> bool:
    """Format 1 gave every backbone bicubic RGB, with a mean and deviation that could be wrong."""
    folder = step.folder / "extractor"
    is_own = step.name == "extractor" and not step.settings.given_model
    if not (is_own and (folder / GRID).exists() and read_json(folder / GRID)["format"] == 1):
        return False
    from cvlnm.vision.backbones import fetch_backbone

    source = step.sources.get("backbone")
    settings = step.settings.grid.model_copy(update={"pretrained": False})
    try:
        _, preparation = fetch_backbone(settings, source.path if source else None)
    except Exception as error:  # Each library fails in its own way.
        raise CvlnmError(
            f"An earlier release may have fed {settings.backbone} wrongly in {folder}, and its "
            f"config cannot be fetched to check that: {error}\nRun this once with a network."
        ) from error
    return preparation != GridDescription.read(folder).preparation


def _part_runs(store: Path, ledger: Ledger, is_dry: bool) -> Iterator[str]:
    """Rename runs on a class token, and yield the steps of runs both with and without one."""
    with_token = ledger.with_descendants(
        name for name, x in ledger.steps.items() if x.settings.get("grid", {}).get("class_token")
    )
    runs = defaultdict(set)
    for name in ledger.steps:
        if (run := checkpoints_of(store / name)) and not run.name.endswith(CLASS_TOKEN):
            runs[run].add(name)
    for run, steps in ((run, steps) for run, steps in runs.items() if steps & with_token):
        yield from (mixed := steps if steps - with_token else ())
        renamed = run.with_name(run.name + ("-wrong" if mixed else CLASS_TOKEN))
        if run.exists() and not (is_dry or renamed.exists()):
            run.rename(renamed)
            for name in steps:
                write_json(store / name / RUN_POINTER, renamed.name)


def _check_defaults(request: Request, ledger: Ledger) -> None:
    """Raise if a training would run again only because a default has changed since it ran."""
    changed: dict[str, tuple[str, str]] = {}
    former = dict(leaves(FORMER_DEFAULTS))
    for run, address, step in request.asked():
        before = ledger.uses.get(step.settings.dataset, {}).get(run, {}).get(address, "")
        old = ledger.steps.get(before)
        if step.is_finished or not (old and old.migrated and checkpoints_of(step.store / before)):
            continue
        layers = request.catalogue.layers(request.catalogue.run(run))
        given = {key for layer in layers for key, _ in leaves(layer.values)}
        differences = changed_settings(step, old)
        photos = (x.id for x in step.ancestry if x.name == "photos")
        has_same_photos = before in ledger.with_descendants(photos)
        if has_same_photos and differences.keys() <= former.keys() - given:
            changed |= differences
    if changed:
        lines = "".join(f"\n  {key} was {a} and is now {b}" for key, (a, b) in changed.items())
        raise CvlnmError(
            f"An earlier release trained the stored models with other defaults:{lines}\n"
            "Put the old values in your config to keep those models, or the new ones to train."
        )


def _describe_shards(step: Step, ledger: Ledger) -> None:
    """Let a new feature store reuse earlier releases' shards, except for their deep pictures."""
    if not all(x.is_finished for name, x in step.upstream.items() if name != "photos"):
        return
    extraction, images = reuse.extraction_of(step), step.sources.get("images")
    found: dict[Path, list[str]] = {}
    for folder in step.folder.parent.glob("*/"):
        shards = list(filter(reuse.is_readable, folder.glob("*.h5")))
        with suppress(CvlnmError):  # A damaged store has nothing to give.
            if bare := [x for x in shards if not x.with_suffix(".json").exists()]:
                if digests := _photos_by_key(step, folder, ledger):
                    found |= {x: [digests[photo] for photo, _ in places_in(x)] for x in bare}
            else:
                described = {shard: reuse.Contents.of(shard) for shard in shards}
                found |= {
                    shard: x.photos
                    for shard, x in described.items()
                    if (x.format, x.extraction) == (1, extraction)
                }
    sound = set(_sound_photos(images.path, images.names)) if found and images else set()
    for shard, photos in found.items():
        kept = [x if x in sound or not (images and images.names) else "" for x in photos]
        if any(kept):  # Otherwise it belongs to another data set, which may still ask for it.
            reuse.Contents(extraction=extraction, photos=kept).save(shard)


def _sound_photos(folder: Path, names: Iterable[str]) -> Iterable[str]:
    shallow = [name for name in in_stored_order(folder, names) if not may_be_deep(folder / name)]
    return file_digests(folder, shallow).values()


def _photos_by_key(step: Step, folder: Path, ledger: Ledger) -> dict[str, str]:
    """The first release recorded no digests, but its key shows if the photos are still the same."""
    entry = ledger.steps.get(f"{step.name}/{folder.name}")
    reads = dict(earlier.split("/") for earlier in entry.reads) if entry else {}
    if any(earlier.name not in reads for earlier in step.upstream.values()):
        return {}
    keys = {name: x.key if name == "demo" else reads[x.name] for name, x in step.upstream.items()}
    if extractor := extractor_folder(step):
        then = step.store / extractor.name / reads[extractor.name] / extractor.name
        if reuse.extraction_of(step, then) != reuse.extraction_of(step):
            return {}
    photos = load_photos(step.store / step.upstream["photos"].name / keys["photos"] / "photos.json")
    sources = [step.digests]
    if images := step.sources.get("images"):  # Others may have been added or left out since.
        present = file_digests(images.path, (photo.file for photo in photos))
        sources.append({"images": user_files(images.path, sorted(present)).digest})
    lineages = (fingerprint(*step.recipe, step.settings.dataset, keys, x) for x in sources)
    is_same = folder.name in (fingerprint(lineage, None, None) for lineage in lineages)
    return reuse.photo_digests(step, photos) if is_same else {}
