"""Checks of what a model has learnt."""

from cvlnm.files.text import write_json
from cvlnm.stages.shared.stage import Evaluation
from cvlnm.store.job import Job


class Diagnostics(Evaluation):
    rule = "diagnose_model"
    reads = ("photos", "corpus.words", "modules", "features", "model")
    outputs = {"diagnostics": "diagnostics.json"}
    code = ("training/validation",)
    threads, on_device = 8, True

    def run(self, job: Job) -> None:
        from cvlnm.evaluation.token_scores import TokenScorer
        from cvlnm.models.products import one_pass
        from cvlnm.stages.shared.captioner import ModelInputs
        from cvlnm.training.validation import (
            follow_references,
            greedy_cider,
            position_guess_accuracy,
        )

        inputs, name = ModelInputs(job), job.step.choices["split"]
        model, split, targets = inputs.model(), inputs.split(name), inputs.targets()
        scorer = TokenScorer(split.photos, model.vocabulary, count_end=False)
        with one_pass(model, inputs.hardware.dtype):
            findings = {
                **greedy_cider(model, split, scorer),
                "shuffled_CIDEr": greedy_cider(model, split, scorer, shuffle=True)["CIDEr"],
                **follow_references(model, split, targets),
            }
        if not job.settings.is_tagged:
            findings.pop("module_accuracy", None)
        if "module_accuracy" in findings:
            train = inputs.split("train")
            findings["position_guess_accuracy"] = position_guess_accuracy(train, split, targets)
        write_json(job.output.diagnostics, {"split": name, "images": len(split), **findings})


STAGE = Diagnostics()
