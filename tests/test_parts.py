import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_committed_reference_matches_the_docstrings():
    made = runpy.run_path(DOCS / "make_parts.py")["reference"]()
    assert (DOCS / "parts.md").read_text() == made, "run python docs/make_parts.py > docs/parts.md"
