# Stage 5: part-of-speech tags, and the module that each word belongs to.


rule tag_captions:
    input:
        demo=upstream("demo", "data"),
        downloads=downloaded,
        photos=upstream("photos", "photos.json"),
    output:
        tags=stored("tags", "tags.json"),
    log:
        stored("tags", "log.txt"),
    benchmark:
        stored("tags", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=8_000,
        runtime="6h",
    params:
        step=this_step,
    script:
        "../scripts/tag_captions.py"


rule label_modules:
    input:
        photos=upstream("photos", "photos.json"),
        vocabulary=upstream("corpus", "vocabulary.json"),
        tags=upstream("tags", "tags.json"),
    output:
        modules=stored("modules", "modules.safetensors"),
    log:
        stored("modules", "log.txt"),
    benchmark:
        stored("modules", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="10m",
    params:
        step=this_step,
    script:
        "../scripts/label_modules.py"


rule tags:
    input:
        current("modules", "modules.safetensors"),
