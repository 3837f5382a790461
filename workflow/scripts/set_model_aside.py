from pathlib import Path

from cvlnm.files.edits import set_aside

set_aside(Path(snakemake.params.folder))
