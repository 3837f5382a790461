"""Copy a trained model. Later jobs run the copy's code, so it gets the user's, not its own."""

import shutil
from pathlib import Path

from cvlnm.models.caption_model import CaptionModel
from cvlnm.settings.start import ENSEMBLE
from cvlnm.settings.stored import CAPTION_MEMORY
from cvlnm.store.job import Job, run_step


def main(job: Job) -> None:
    folder, copy = job.sources["start"], job.output.model
    is_ensemble = (folder / ENSEMBLE).exists()
    for member in [x.name for x in folder.glob("member-*/")] if is_ensemble else [Path()]:
        model = CaptionModel.load(folder / member, own_code=job.sources.get("own_code"))
        model.save(copy / member)
    for name in (name for name in (ENSEMBLE, CAPTION_MEMORY) if (folder / name).exists()):
        shutil.copyfile(folder / name, copy / name)


run_step(main, snakemake)
