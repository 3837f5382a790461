"""Which source files count as a stage's code."""

import ast

import pytest

from cvlnm.plan.stages import STAGES
from cvlnm.store.code import PACKAGE, PLUMBING, code_digests


@pytest.mark.parametrize(
    ("stage", "used", "unused"),
    [
        ("xe", "models/cvlnm.py", "vision/detector/training.py"),
        ("scst", "training/losses/syntax.py", "vision/detector/training.py"),
        ("captions", "decoding/beam.py", "training/objectives.py"),
        ("detector", "vision/detector/network.py", "models/cvlnm.py"),
        ("corpus", "shipped/workflow/scripts/encode_corpus.py", "models/cvlnm.py"),
        ("scores", "evaluation/metrics/cider.py", "training/objectives.py"),
    ],
)
def test_a_stage_watches_the_code_that_it_uses(stage, used, unused):
    assert (PACKAGE / unused).is_file()
    assert {used, unused} & code_digests(*STAGES[stage].rules).keys() == {used}


def test_no_import_escapes_the_watch():
    def imported_by(file):
        for node in ast.walk(ast.parse((PACKAGE / file).read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                yield from (node.module, *(f"{node.module}.{x.name}" for x in node.names))

    watched = code_digests(*(rule for stage in STAGES.values() for rule in stage.rules))
    names = {name for file in watched if file.endswith(".py") for name in imported_by(file)}
    ours = (name.split(".")[1:] for name in names if name.startswith("cvlnm."))
    paths = {"/".join(parts) for parts in ours if parts[0] not in PLUMBING}
    files = {path + ending for path in paths for ending in (".py", "/__init__.py")}
    # The settings' own imports are not followed. Their defaults are watched by value.
    unwatched = {f"settings/{name}.py" for name in ("dotted", "layers", "scoring", "section")}
    assert {file for file in files if (PACKAGE / file).is_file()} - watched.keys() == unwatched
