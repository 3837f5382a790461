# Region features, from the detector, from a frozen backbone's grid, or from imported files.
# A detector on a frozen backbone reads that backbone's maps, which these rules store as a grid.
# Their key fixes their content, so later rules take them as `ancient`.


rule provide_extractor:
    """Store a frozen backbone, or a given model's own extractor."""
    output:
        extractor=directory("<store>/extractor/{key}/extractor"),
    log:
        "<store>/extractor/{key}/log.txt",
    benchmark:
        "<store>/extractor/{key}/benchmark.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="10m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/provide_extractor.py"


rule extract_features:
    """Extract the regions of one share of `data.images`, or import them."""
    input:
        demo=upstream("demo", "data"),
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
        extractor=extractor,
        maps=ancient(upstream("maps", "features.json")),
        box_maps=ancient(upstream("box_maps", "features.json")),
    output:
        shard="<store>/features/{key}/shard-{shard}-of-{shards}.h5",
    log:
        "<store>/features/{key}/shard-{shard}-of-{shards}.log.txt",
    benchmark:
        "<store>/features/{key}/shard-{shard}-of-{shards}.benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **ON_DEVICE,
        mem_mb=8_000,
        runtime="4h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/extract_features.py"


rule index_features:
    """Join the shards, and those of earlier stores with the same photos, in one index."""
    input:
        shards=shards,
        photos=upstream("photos", "photos.json"),
        extractor=extractor,
        box_maps=ancient(upstream("box_maps", "features.json")),
    output:
        features="<store>/features/{key}/features.json",
        skipped="<store>/features/{key}/skipped.json",
    log:
        "<store>/features/{key}/log.txt",
    benchmark:
        "<store>/features/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="1h",
        experiments=experiments,
    params:
        step=step_file,
        may_skip=lambda wildcards: step(wildcards).settings.features.skip_damaged,
    script:
        "../scripts/index_features.py"


rule features:
    """Stop after the feature store."""
    input:
        outputs_of("features"),
