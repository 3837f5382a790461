"""Look for evidence that the model diverged, or that it ignores the photos."""

from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.models.caption_model import CaptionModel
from cvlnm.store.job import Job, run_step
from cvlnm.training.caption_data import CaptionData, load_targets
from cvlnm.training.learning import MOST_PHOTOS, OF_A_CAPTIONER, Evidence

FORMAT = 1


def main(job: Job) -> None:
    model = job.step.upstream["model"].id
    if (fault := find_fault(job)) and not job.step.is_sliced:  # A slice is too small to learn from.
        raise CvlnmError(
            f"{fault}\nSo {model} is not published. If you only want to try the workflow, set "
            "`smoke_test: true`, which repeats no training."
        )
    write_json(job.output.learning, {"format": FORMAT, "model": model})


def find_fault(job: Job) -> str | None:
    data, settings = CaptionData(job.input.photos, job.input.features, job.settings), job.settings
    targets = load_targets(job.input.words, job.input.modules)
    photos = OF_A_CAPTIONER if settings.model.is_captioner else MOST_PHOTOS
    evidence = Evidence(data.split("train"), data.split("val"), targets, photos)
    files = dict.fromkeys([job.input.xe_model, job.input.model])
    models = [CaptionModel.load(x, allow_code=True).to(data.hardware.device) for x in files]
    if reason := evidence.divergence(models[0], "drafter"):
        return f"XE diverged. {reason} Lower xe.learning_rate, or any xe.part_rates."
    if models[0].deliberator and (reason := evidence.divergence(models[0], "deliberator")):
        remedy = "Lower xe.learning_rate, or give it a lower one in xe.part_rates."
        return f"The deliberator's training diverged. {reason} {remedy}"
    if len(models) > 1 and (reason := evidence.collapse(*models)):
        return f"SCST diverged. {reason} Lower scst.learning_rate."
    knew_words = bool(settings.start_from or settings.model.is_pretrained)
    # SCST may have taught what XE did not, and it also distorts the losses that show it.
    if all(reason := evidence.blindness(model, knew_words) for model in models[::-1]):
        return f"The model learnt nothing from the photos. {reason}"
    return None


run_step(main, snakemake)
