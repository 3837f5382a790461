"""The stages, in one file for each file of `workflow/rules/`."""

from cvlnm.plan.stage import Stage
from cvlnm.plan.stages import data, detector, evaluation, features, language, training

STAGES: dict[str, Stage] = {
    stage.name: stage
    for part in (data, detector, features, language, training, evaluation)
    for stage in part.STAGES
}
TARGETS = {
    stage.target: [name for name, other in STAGES.items() if other.target == stage.target]
    for stage in STAGES.values()
    if stage.target
}
"""The names that a command line knows, and the stages that each stands for."""
