# Stage 1: splits, vocabulary and encoded captions.


rule draw_demo:
    output:
        data=directory(stored("demo", "data")),
    log:
        stored("demo", "log.txt"),
    benchmark:
        stored("demo", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1_000,
        runtime="10m",
    params:
        step=this_step,
    script:
        "../scripts/draw_demo.py"


rule read_captions:
    input:
        demo=upstream("demo", "data"),
        downloads=downloaded,
    output:
        photos=stored("photos", "photos.json"),
    log:
        stored("photos", "log.txt"),
    benchmark:
        stored("photos", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="10m",
    params:
        step=this_step,
    script:
        "../scripts/read_captions.py"


rule encode_corpus:
    input:
        photos=upstream("photos", "photos.json"),
    output:
        vocabulary=stored("corpus", "vocabulary.json"),
        words=stored("corpus", "words.safetensors"),
    log:
        stored("corpus", "log.txt"),
    benchmark:
        stored("corpus", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="10m",
    params:
        step=this_step,
    script:
        "../scripts/encode_corpus.py"


rule corpus:
    input:
        current("corpus", "words.safetensors"),
