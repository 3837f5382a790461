# An experiment's report: its scores, its training, and what the model attended to in some photos.


rule gather_gallery:
    input:
        demo=upstream("demo", "data"),
        downloads=downloaded,
        model=upstream("model", "model"),
        photos=upstream("photos", "photos.json"),
        features=feature_store,
        captions=upstream("captions", "captions.json"),
        image_scores=upstream("scores", "image_scores.json"),
    output:
        gallery=stored("gallery", "gallery.json"),
    log:
        stored("gallery", "log.txt"),
    benchmark:
        stored("gallery", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=8_000,
        runtime="30m",
        gpu=one_gpu,
    params:
        step=this_step,
    script:
        "../scripts/gather_gallery.py"


def training_records(wildcards):
    """XE's and then SCST's, as far as the model had them. An ensemble has none of its own."""
    model = planned("gallery")(wildcards).upstream["model"]
    stages = [model.upstream.get("model"), model]
    return [x.folder / "training.json" for x in stages if x and x.name != "ensemble"]


rule publish_report:
    input:
        RECORDS_BEGAN,
        metrics=RESULTS / "{experiment}/{view}metrics.json",
        gallery=planned_file("gallery", "gallery.json"),
        trainings=training_records,
    output:
        report=RESULTS / "{experiment}/{view}report.html",
    log:
        RESULTS / "{experiment}/{view}logs/report.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned("gallery"),
    script:
        "../scripts/publish_report.py"
