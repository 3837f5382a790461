# Stage 7: cross-entropy training, then self-critical training.


rule train_xe:
    input:
        photos=upstream("photos", "photos.json"),
        vocabulary=upstream("corpus", "vocabulary.json"),
        words=upstream("corpus", "words.safetensors"),
        modules=upstream("modules", "modules.safetensors"),
        features=feature_store,
        triplets=upstream("triplets", "triplets.json"),
    output:
        model=directory(stored("xe", "model")),
        record=stored("xe", "training.json"),
    log:
        stored("xe", "log.txt"),
    benchmark:
        stored("xe", "benchmark.tsv")
    conda:
        ENVIRONMENT
    threads: for_each_trainer(THREADS)
    resources:
        mem_mb=for_each_trainer(16_000),
        runtime="2d",
        gpu=trainers_gpus,
        nodes=1,
    params:
        step=this_step,
    script:
        "../scripts/train_xe.py"


rule train_scst:
    input:
        model=upstream("model", "model"),
        photos=upstream("photos", "photos.json"),
        words=upstream("corpus", "words.safetensors"),
        modules=upstream("modules", "modules.safetensors"),
        features=feature_store,
    output:
        model=directory(stored("scst", "model")),
        record=stored("scst", "training.json"),
    log:
        stored("scst", "log.txt"),
    benchmark:
        stored("scst", "benchmark.tsv")
    conda:
        ENVIRONMENT
    threads: for_each_trainer(THREADS)
    resources:
        mem_mb=for_each_trainer(16_000),
        runtime="2d",
        gpu=trainers_gpus,
        nodes=1,
    params:
        step=this_step,
    script:
        "../scripts/train_scst.py"


rule join_ensemble:
    input:
        members=lambda wildcards: [
            m.folder / "model" for m in this_step(wildcards).upstream.values()
        ],
    output:
        model=directory(stored("ensemble", "model")),
    log:
        stored("ensemble", "log.txt"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=this_step,
    script:
        "../scripts/join_ensemble.py"


rule xe:
    input:
        current("xe", "model"),


rule scst:
    input:
        current("scst", "model"),
