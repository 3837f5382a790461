# Stage 4: region features, a job a shard.


def shards(wildcards):
    step = this_step(wildcards)
    return [step.folder / f"shard-{n}.h5" for n in range(step.settings.features.shards)]


rule extract_features:
    input:
        demo=upstream("demo", "data"),
        photos=upstream("photos", "photos.json"),
        detector=upstream("detector", "detector"),
    output:
        shard=stored("features", "shard-{shard}.h5"),
    log:
        stored("features", "shard-{shard}.log.txt"),
    benchmark:
        stored("features", "shard-{shard}.benchmark.tsv")
    threads: THREADS
    resources:
        mem_mb=8_000,
        runtime="4h",
        gpu=GPUS,
    params:
        step=this_step,
    script:
        "../scripts/extract_features.py"


rule index_features:
    input:
        shards=shards,
        photos=upstream("photos", "photos.json"),
        detector=upstream("detector", "detector"),
    output:
        features=stored("features", "features.json"),
        skipped=stored("features", "skipped.json"),
    log:
        stored("features", "log.txt"),
    benchmark:
        stored("features", "benchmark.tsv")
    resources:
        mem_mb=4_000,
        runtime="1h",
    params:
        step=this_step,
    script:
        "../scripts/index_features.py"


rule features:
    input:
        current("features", "features.json"),
