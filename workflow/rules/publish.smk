# Copies an experiment's results out of the store.

from collections import UserList

from cvlnm.command.targets import checked_runs, compared_files
from cvlnm.data.coco import SERVER_SETS
from cvlnm.stages.extractor import extractor_folder
from cvlnm.stages.shared.training import trainings_behind

# Snakemake notices a switch of settings only through its own records. Whatever was published
# before those began, as in a copied results folder, is older than this file and is published again.
RECORDS_BEGAN = Path(".snakemake/cvlnm-records-began")
if not RECORDS_BEGAN.exists():
    RECORDS_BEGAN.parent.mkdir(exist_ok=True)
    RECORDS_BEGAN.touch()

VERSION = 2  # Raise it to have models, scores and diagnostics published again.


def planned(name):
    """The step of this name in the experiment, for the model and split of the folder."""
    return lambda wildcards: request.plans[wildcards.experiment][wildcards.get("view", "") + name]


def planned_file(name, file):
    return lambda wildcards: planned(name)(wildcards).folder / file


def published_model(wildcards):
    """The main scores bring their model with them, if it was trained here."""
    trains = request.plans[wildcards.experiment].settings.trains
    return RESULTS / wildcards.experiment / "model" if trains and not wildcards.view else []


def metrics_of_seeds(wildcards):
    folder, seeds = (
        RESULTS / wildcards.experiment,
        request.plans[wildcards.experiment].settings.seeds,
    )
    return [folder / f"seed-{seed}" / wildcards.view / "metrics.json" for seed in seeds]


localrules:
    publish_scores,
    set_model_aside,
    publish_model,
    publish_samples,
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
        references=RESULTS / "{experiment}/{view}references.json",
    log:
        RESULTS / "{experiment}/{view}logs/scores.txt",
    conda:
        ENVIRONMENT
    params:
        step=planned("scores"),
        version=VERSION,
    script:
        "../scripts/publish_scores.py"


def learning_checks(wildcards):
    runs = checked_runs(request.catalogue.run(wildcards.experiment), request.catalogue)
    return [request.plans[str(run)]["learning"].file("learning") for run in runs]


MODEL_PARTS = {
    "model": planned_file("scst", "model"),
    "extractor": lambda w: extractor_folder(planned("features")(w)) or [],
    "checks": learning_checks,
}


# Snakemake is about to delete the model folder, with all that the user has put there.
rule set_model_aside:
    input:
        **MODEL_PARTS,
    output:
        touch(RESULTS / "{experiment}/logs/.model-set-aside"),
    conda:
        ENVIRONMENT
    params:
        folder=lambda w: str(RESULTS / w.experiment / "model"),
    script:
        "../scripts/set_model_aside.py"


rule publish_model:
    input:
        RECORDS_BEGAN,
        **MODEL_PARTS,
        set_aside=RESULTS / "{experiment}/logs/.model-set-aside",
    output:
        model=directory(RESULTS / "{experiment}/model"),
    log:
        RESULTS / "{experiment}/logs/model.txt",
    priority: 1
    conda:
        ENVIRONMENT
    params:
        step=planned("scst"),
        version=VERSION,
        decoding=lambda w: request.plans[w.experiment].settings.decoding.record(),
    script:
        "../scripts/publish_model.py"


rule publish_samples:
    input:
        RECORDS_BEGAN,
        samples=planned_file("samples", "samples.json"),
    output:
        samples=RESULTS / "{experiment}/{view}samples.json",
    log:
        RESULTS / "{experiment}/{view}logs/samples.txt",
    conda:
        ENVIRONMENT
    params:
        step=planned("samples"),
    script:
        "../scripts/publish_samples.py"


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
        version=VERSION,
    script:
        "../scripts/publish_diagnostics.py"


def training_records(wildcards):
    return [x.file("record") for x in trainings_behind(planned("gallery")(wildcards))]


def compared(wildcards):
    run = request.catalogue.run(wildcards.experiment)
    return compared_files(run, wildcards.view, request.catalogue)


rule publish_report:
    input:
        RECORDS_BEGAN,
        metrics=RESULTS / "{experiment}/{view}metrics.json",
        gallery=planned_file("gallery", "gallery.json"),
        trainings=training_records,
        others=lambda wildcards: list(compared(wildcards).values()),
    output:
        report=RESULTS / "{experiment}/{view}report.html",
    log:
        RESULTS / "{experiment}/{view}logs/report.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned("gallery"),
        # Snakemake would record a plain list, and then make the first release's reports again.
        others=lambda wildcards: UserList(compared(wildcards)),
    script:
        "../scripts/publish_report.py"


def of_each_set(name, file):
    return lambda wildcards: [planned_file(f"{s}/{name}", file)(wildcards) for s in SERVER_SETS]


rule publish_test_server:
    input:
        RECORDS_BEGAN,
        photos=of_each_set("photo_list", "photos.json"),
        captions=of_each_set("captions", "captions.json"),
    output:
        upload=RESULTS / "{experiment}/test_server.zip",
    log:
        RESULTS / "{experiment}/logs/test_server.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned("test2014/captions"),
    script:
        "../scripts/publish_test_server.py"
