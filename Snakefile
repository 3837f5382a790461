from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/downloads.smk"
include: "workflow/rules/corpus.smk"
include: "workflow/rules/visual_genome.smk"
include: "workflow/rules/detector.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/tags.smk"
include: "workflow/rules/triplets.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/evaluation.smk"
include: "workflow/rules/publish.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/test_server.smk"
include: "workflow/rules/tables.smk"


rule scores:
    default_target: True
    input:
        RESULTS / request.settings.experiment / "metrics.json",
