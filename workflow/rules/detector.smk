# Stage 3: the detector's object branch, then its attribute branch.


rule train_object_branch:
    input:
        demo=upstream("demo", "data"),
        downloads=downloaded,
        boxes=upstream("visual_genome", "boxes.json"),
    output:
        detector=directory(stored("object_branch", "detector")),
    log:
        stored("object_branch", "log.txt"),
    benchmark:
        stored("object_branch", "benchmark.tsv")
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
        "../scripts/train_object_branch.py"


rule train_attribute_branch:
    input:
        demo=upstream("demo", "data"),
        downloads=downloaded,
        boxes=upstream("visual_genome", "boxes.json"),
        detector=upstream("object_branch", "detector"),
    output:
        detector=directory(stored("detector", "detector")),
        scores=stored("detector", "scores.json"),
    log:
        stored("detector", "log.txt"),
    benchmark:
        stored("detector", "benchmark.tsv")
    conda:
        ENVIRONMENT
    threads: for_each_trainer(THREADS)
    resources:
        mem_mb=for_each_trainer(16_000),
        runtime="1d",
        gpu=trainers_gpus,
        nodes=1,
    params:
        step=this_step,
    script:
        "../scripts/train_attribute_branch.py"


rule detector:
    input:
        current("detector", "scores.json"),
