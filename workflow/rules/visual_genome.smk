# Stage 2: the boxes and labels that the detector may learn from.


rule filter_visual_genome:
    input:
        demo=upstream("demo", "data"),
        downloads=downloaded,
        photos=upstream("photos", "photos.json"),
    output:
        boxes=stored("visual_genome", "boxes.json"),
        counts=stored("visual_genome", "counts.json"),
    log:
        stored("visual_genome", "log.txt"),
    benchmark:
        stored("visual_genome", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=8_000,
        runtime="2h",
    params:
        step=this_step,
    script:
        "../scripts/filter_visual_genome.py"


rule visual_genome:
    input:
        current("visual_genome", "counts.json"),
