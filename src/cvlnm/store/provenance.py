"""Records how a result was made."""

import shutil
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from cvlnm.files.digests import file_digest, fingerprint
from cvlnm.files.text import read_json
from cvlnm.store.code import PACKAGE, SCRIPTS
from cvlnm.store.step import MADE_WITH, Step

LIBRARIES = (
    "cvlnm",
    "detectron2",
    "h5py",
    "icu4py",
    "numba",
    "numpy",
    "peft",
    "pillow",
    "pycocoevalcap",
    "snakemake",
    "spacy",
    "stanza",
    "timm",
    "tokenizers",
    "torch",
    "torchvision",
    "transformers",
)
MACHINE_SETTINGS = {
    "custom",
    "start_from",
    "data_dir",
    "results_dir",
    "experiment",
    "redo",
    "edited_source",
    "runtime",
    "data",
    "downloads",
}


def provenance(step: Step) -> dict[str, Any]:
    steps, now = step.ancestry, software()
    records = {earlier.id: earlier.folder / MADE_WITH for earlier in steps}
    made_with = {
        name: read_json(file, "Delete it.") for name, file in records.items() if file.exists()
    }
    others = {name: own for name, own in made_with.items() if not _is_same(own, now)}
    members = [x.id for each in steps for name, x in each.upstream.items() if "member" in name]
    return {
        **now,
        "made_with_other_software": others,
        "steps": {earlier.name: earlier.key for earlier in steps},
        **({"members": members} if members else {}),
        "inputs": {name: digest for each in steps for name, digest in each.digests.items()},
        "settings": step.settings.model_dump(mode="json", exclude=MACHINE_SETTINGS),
    }


def _is_same(recorded: Any, now: dict[str, Any]) -> bool:
    match recorded:
        case {"code": {"source": source}, "versions": versions}:
            return (source, versions) == (now["code"]["source"], now["versions"])
    return False


def software() -> dict[str, Any]:
    versions = {}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return {"code": {"commit": commit(), "source": source_digest()}, "versions": versions}


def commit() -> str | None:
    checkout = PACKAGE.parents[1]
    if not ((checkout / ".git").exists() and shutil.which("git")):
        return None
    asked = subprocess.run(["git", "rev-parse", "HEAD"], cwd=checkout, capture_output=True)
    return None if asked.returncode else asked.stdout.decode().strip()


def source_digest() -> str:
    files = sorted({*PACKAGE.rglob("*.py"), *SCRIPTS.glob("*.py")})
    return fingerprint([file_digest(file) for file in files])
