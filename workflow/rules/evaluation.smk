# Stage 8: decoding, the COCO metrics, and checks of what the model has learnt.

import shutil


rule decode_captions:
    input:
        model=upstream("model", "model"),
        photos=upstream("photos", "photos.json"),
        features=feature_store,
    output:
        captions=stored("captions", "captions.json"),
        layouts=stored("captions", "layouts.json"),
    log:
        stored("captions", "log.txt"),
    benchmark:
        stored("captions", "benchmark.tsv")
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        mem_mb=8_000,
        runtime="2h",
        gpu=one_gpu,
    params:
        step=this_step,
    script:
        "../scripts/decode_captions.py"


rule score_captions:
    input:
        photos=upstream("photos", "photos.json"),
        tags=upstream("tags", "tags.json"),
        captions=upstream("captions", "captions.json"),
        layouts=upstream("captions", "layouts.json"),
        downloads=downloaded,
    output:
        scores=stored("scores", "scores.json"),
        image_scores=stored("scores", "image_scores.json"),
    log:
        stored("scores", "log.txt"),
    benchmark:
        stored("scores", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=12_000,
        runtime="2h",
    params:
        step=this_step,
        # No job reads it. A change makes Snakemake score again.
        has_java=bool(shutil.which("java") or workflow.deployment_settings.deployment_method),
    script:
        "../scripts/score_captions.py"


rule diagnose_model:
    input:
        model=upstream("model", "model"),
        photos=upstream("photos", "photos.json"),
        words=upstream("corpus", "words.safetensors"),
        modules=upstream("modules", "modules.safetensors"),
        features=feature_store,
    output:
        diagnostics=stored("diagnostics", "diagnostics.json"),
    log:
        stored("diagnostics", "log.txt"),
    benchmark:
        stored("diagnostics", "benchmark.tsv")
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        mem_mb=8_000,
        runtime="2h",
        gpu=one_gpu,
    params:
        step=this_step,
    script:
        "../scripts/diagnose_model.py"
