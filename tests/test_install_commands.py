import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PARTS = ("*.md", "run", "docs/**/*.md", "docs/**/*.py", "src/**/*.py", "envs/*", ".ci/*")


def test_nothing_tells_pip_to_fetch_a_package_of_our_name():
    """That name is not ours on PyPI, so pip would install a stranger's package."""
    by_name = re.compile(r"pip3? install(\s+-\S+)*\s+['\"]?cvlnm\b(?!/)|cvlnm\[")
    files = [file for part in PARTS for file in ROOT.glob(part) if file.is_file()]
    assert ROOT / "docs/export.md" in files
    assert [file for file in files if by_name.search(file.read_text(encoding="utf-8"))] == []
