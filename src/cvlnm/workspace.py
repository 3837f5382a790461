"""A user's folder for runs, made from what the package carries."""

from pathlib import Path

from cvlnm.data.names import names_in
from cvlnm.errors import CvlnmError

SHIPPED = Path(__file__).with_name("shipped")
WORKFLOW = str(SHIPPED / "Snakefile")
"""Workspaces include it by this name."""

SNAKEFILE = """# The rules stay in the package, so that an upgrade renews them. Add your own below.
from cvlnm.workspace import WORKFLOW


include: WORKFLOW


rule all:
    default_target: True
    input:
        rules.scores.input,
"""


def create_workspace(folder: Path) -> list[Path]:
    """Never overwrites a file, and returns those that it would have changed."""
    copied = (
        f"{part}/{name}" for part in ("config", "profiles") for name in names_in(SHIPPED / part)
    )
    files = {name: (SHIPPED / name).read_bytes() for name in copied}
    files |= {"Snakefile": SNAKEFILE.encode(), ".gitignore": b"/results/\n.snakemake/\n"}
    kept = []
    try:
        for name, content in files.items():
            if not (path := folder / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            elif path.read_bytes() != content:
                kept.append(path)
    except OSError as error:
        raise CvlnmError(f"{error.filename}: {error.strerror}. Give another folder.") from error
    return kept
