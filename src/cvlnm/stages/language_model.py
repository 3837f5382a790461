"""The pretrained language model that a drafter starts from."""

from pathlib import Path
from typing import Any

from cvlnm.files.atomic import follow_umask
from cvlnm.files.folders import naming_file_in_errors
from cvlnm.settings import Settings
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Sources, Stage
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import user_folder

SETTING = "model.language_model.name"


class LanguageModel(Stage):
    rule = "provide_language_model"
    outputs = {"language_model": "language_model/"}
    code = ("models/pretrained",)
    memory_mb, runtime = 16_000, "1h"
    local = True

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """Where the name is also a source, the folder's content counts in its place."""
        return {"language_model": {"name": settings.model.language_model.name}}

    def sources(self, plan: Plan, view: str) -> Sources:
        path = inputs_of(plan).in_data_dir(name := plan.settings.model.language_model.name)
        is_folder = name.startswith((".", "/", "~")) or path.is_dir()
        return {"name": user_folder(SETTING, path)} if is_folder else {}

    def run(self, job: Job) -> None:
        from cvlnm.models.language_model import check_logits
        from cvlnm.models.pretrained import load_pretrained

        source = job.optional_source("name") or job.settings.model.language_model.name
        with naming_file_in_errors(
            Path(source), f"Check {SETTING}, or choose a model of docs/drafters.md."
        ):
            network = load_pretrained(source)
            network.save_pretrained(job.output.language_model)
            check_logits(network)
        follow_umask(*job.output.language_model.glob("*.safetensors"))


STAGE = LanguageModel()
