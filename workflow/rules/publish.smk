# Copies an experiment's results out of the store.


# Snakemake notices a switch of settings only through its own records. Whatever was published
# before those began, as in a copied results folder, is older than this file and is published again.
RECORDS_BEGAN = Path(".snakemake/cvlnm-records-began")
if not RECORDS_BEGAN.exists():
    RECORDS_BEGAN.parent.mkdir(exist_ok=True)
    RECORDS_BEGAN.touch()


def planned(name):
    """The step of this name in the experiment, for the model and split of the folder."""

    def step(wildcards):
        steps = request.plans[wildcards.experiment].steps
        return steps.get(wildcards.get("view", "") + name) or steps[name]

    return step


def planned_file(name, file):
    return lambda wildcards: planned(name)(wildcards).folder / file


def published_model(wildcards):
    """The main scores bring their model with them."""
    return [] if wildcards.view else RESULTS / wildcards.experiment / "model"


def metrics_of_seeds(wildcards):
    folder, seeds = (
        RESULTS / wildcards.experiment,
        request.plans[wildcards.experiment].settings.seeds,
    )
    return [folder / f"seed-{seed}" / wildcards.view / "metrics.json" for seed in seeds]


localrules:
    publish_scores,
    publish_model,
    publish_diagnostics,


rule publish_scores:
    input:
        RECORDS_BEGAN,
        scores=planned_file("scores", "scores.json"),
        image_scores=planned_file("scores", "image_scores.json"),
        captions=planned_file("captions", "captions.json"),
        seeds=metrics_of_seeds,
        model=published_model,
    output:
        metrics=RESULTS / "{experiment}/{view}metrics.json",
        captions=RESULTS / "{experiment}/{view}captions.json",
        image_scores=RESULTS / "{experiment}/{view}image_scores.json",
    log:
        RESULTS / "{experiment}/{view}logs/scores.txt",
    conda:
        ENVIRONMENT
    params:
        step=planned("scores"),
    script:
        "../scripts/publish_scores.py"


rule publish_model:
    input:
        RECORDS_BEGAN,
        model=planned_file("scst", "model"),
        extractor=lambda w: extractor_of(request.plans[w.experiment].steps.get("extractor")),
    output:
        model=directory(RESULTS / "{experiment}/model"),
    log:
        RESULTS / "{experiment}/logs/model.txt",
    conda:
        ENVIRONMENT
    params:
        step=planned("scst"),
        decoding=lambda w: request.plans[w.experiment].settings.decoding.model_dump(),
    script:
        "../scripts/publish_model.py"


rule publish_diagnostics:
    input:
        RECORDS_BEGAN,
        diagnostics=planned_file("diagnostics", "diagnostics.json"),
    output:
        diagnostics=RESULTS / "{experiment}/{view}diagnostics.json",
    log:
        RESULTS / "{experiment}/{view}logs/diagnostics.txt",
    conda:
        ENVIRONMENT
    params:
        step=planned("diagnostics"),
    script:
        "../scripts/publish_diagnostics.py"
