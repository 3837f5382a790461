from snakemake.utils import min_version

min_version("9.22")


include: "workflow/rules/common.smk"
include: "workflow/rules/downloads.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/detector.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/language.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/evaluation.smk"
include: "workflow/rules/publishing.smk"
include: "workflow/rules/preflight.smk"


rule scores:
    """Take the experiment that the setting `experiment` names through the whole chain."""
    default_target: True
    input:
        scores_target,
