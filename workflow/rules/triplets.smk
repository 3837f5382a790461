# Stage 6: ConceptNet triplets for the drafter's memory.


rule mine_triplets:
    input:
        demo=upstream("demo", "data"),
        downloads=downloaded,
        vocabulary=upstream("corpus", "vocabulary.json"),
    output:
        triplets=stored("triplets", "triplets.json"),
    log:
        stored("triplets", "log.txt"),
    benchmark:
        stored("triplets", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="30m",
    params:
        step=this_step,
    script:
        "../scripts/mine_triplets.py"


rule triplets:
    input:
        current("triplets", "triplets.json"),
