"""Decode with the right and with shuffled features, and follow the references word by word."""

from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.files.text import write_json
from cvlnm.models.products import one_pass
from cvlnm.store.job import Job, run_step
from cvlnm.training.caption_data import CaptionData, load_targets
from cvlnm.training.validation import follow_references, greedy_cider, position_guess_accuracy


def main(job: Job) -> None:
    data = CaptionData(job.input.photos, job.input.features, job.settings)
    name = job.step.choices["split"]
    model, split = data.load_model(job.input.model), data.split(name)
    targets = load_targets(job.input.words, job.input.modules)
    scorer = TokenScorer(split.photos, model.vocabulary, count_end=False)
    with one_pass(model, data.hardware.dtype):
        findings = {
            **greedy_cider(model, split, scorer),
            "shuffled_CIDEr": greedy_cider(model, split, scorer, shuffle=True)["CIDEr"],
            **follow_references(model, split, targets),
        }
    if not job.settings.is_tagged:
        findings.pop("module_accuracy", None)
    if "module_accuracy" in findings:
        train = data.split("train")
        findings["position_guess_accuracy"] = position_guess_accuracy(train, split, targets)
    write_json(job.output.diagnostics, {"split": name, "images": len(split), **findings})


run_step(main, snakemake)
