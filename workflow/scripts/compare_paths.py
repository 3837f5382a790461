"""Take one XE step on the plain path and on the fast path, and stop unless they agree."""

from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.store.job import Job, run_step
from cvlnm.training.caption_data import CaptionData, load_targets
from cvlnm.training.fast_path import TOLERANCE, compare_paths

FORMAT = 1


def main(job: Job) -> None:
    data = CaptionData(job.input.photos, job.input.features, job.settings)
    model = data.load_model_to_train(job.input.model)
    targets = load_targets(job.input.words, job.input.modules)
    errors = compare_paths(model, data.split("train"), targets, job.settings.xe)
    finding = (
        f"On {data.hardware}, the fast path's loss differs from the plain path's by "
        f"{errors['loss']:.2%}, and its gradient by {errors['gradient']:.2%}."
    )
    if not all(error <= TOLERANCE[data.hardware.dtype] for error in errors.values()):
        raise CvlnmError(f"{finding} Set runtime.compile to false, or else runtime.fixed_shapes.")
    write_json(job.output.comparison, {"format": FORMAT, "finding": finding, **errors})


run_step(main, snakemake)
