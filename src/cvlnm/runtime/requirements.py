"""What stages and commands need beyond the pip packages that cvlnm brings, and how to get it."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple

from cvlnm.errors import CvlnmError


class Requirement(NamedTuple):
    module: str
    remedy: str

    def check(self, needed_by: str) -> None:
        if not find_spec(self.module):
            raise CvlnmError(f"{needed_by} needs {self.module}, which is absent. {self.remedy}")

    def load(self, needed_by: str) -> ModuleType:
        self.check(needed_by)
        return import_module(self.module)


DETECTRON2 = Requirement(
    "detectron2",
    "It is not on PyPI. Use ./run in a checkout of cvlnm, or `conda install -c conda-forge "
    "detectron2`. Features from grid.backbone need no detector.",
)
SPACY = Requirement(
    "spacy",
    "Run `pip install spacy` and `python -m spacy download en_core_web_md`, or change tags.tagger.",
)
STANZA = Requirement("stanza", "Run `pip install stanza`, or change tags.tagger.")
EXTRA = "Run `pip install '.[{}]'` in your checkout of cvlnm."
EXPORT, SERVE = (
    [Requirement(module, EXTRA.format(extra)) for module in modules]
    for extra, modules in (
        ("export", ("onnx", "onnx_ir", "onnxruntime", "onnxscript")),
        ("serve", ("fastapi", "python_multipart", "uvicorn")),
    )
)
