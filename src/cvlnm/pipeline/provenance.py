"""Records how a result was made."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import cvlnm
from cvlnm.files import file_digest, fingerprint
from cvlnm.pipeline.step import Step

LIBRARIES = ("cvlnm", "torch", "numpy", "pycocoevalcap", "snakemake")


def provenance(step: Step) -> dict[str, Any]:
    steps = list(step.ancestry())
    return {
        "versions": {library: version(library) for library in LIBRARIES},
        "steps": {earlier.name: earlier.key for earlier in steps},
        "inputs": {
            name: source.digest
            for earlier in steps
            for name, source in earlier.sources.items()
            if source.digest
        },
        "settings": step.settings.model_dump(
            mode="json",
            exclude={
                "data_dir",
                "results_dir",
                "experiment",
                "redo",
                "runtime",
                "data",
                "downloads",
            },
        ),
    }


def model_source_digest() -> str:
    files = sorted((Path(cvlnm.__file__).parent / "models").glob("*.py"))
    return fingerprint([file_digest(file) for file in files])
