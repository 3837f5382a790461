# Decoding and COCO evaluation. A step is about one model, XE's or the final one, and one split.


rule decode_captions:
    """Caption the split's photos, or read another system's captions of them."""
    input:
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
        features=ancient(upstream("features", "features.json")),
        model=upstream("model", "model"),
        memory=upstream("caption_memory", "caption_memory.safetensors"),
    output:
        captions="<store>/captions/{key}/captions.json",
        layouts="<store>/captions/{key}/layouts.json",
    log:
        "<store>/captions/{key}/log.txt",
    benchmark:
        "<store>/captions/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **ON_DEVICE,
        mem_mb=8_000,
        runtime="2h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/decode_captions.py"


rule sample_captions:
    """Write several captions of each photo."""
    input:
        photos=upstream("photos", "photos.json"),
        features=ancient(upstream("features", "features.json")),
        model=upstream("model", "model"),
    output:
        samples="<store>/samples/{key}/samples.json",
    log:
        "<store>/samples/{key}/log.txt",
    benchmark:
        "<store>/samples/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **ON_DEVICE,
        mem_mb=8_000,
        runtime="2h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/sample_captions.py"


rule score_spice_shard:
    """Compute SPICE for one share of the photos, if `scoring.spice_shards` asks for several jobs."""
    input:
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
        tags=upstream("tags", "tags.json"),
        captions=upstream("captions", "captions.json"),
        layouts=upstream("captions", "layouts.json"),
        samples=upstream("samples", "samples.json"),
    output:
        shard="<store>/scores/{key}/shard-{shard}-of-{shards}.json",
    log:
        "<store>/scores/{key}/shard-{shard}-of-{shards}.log.txt",
    benchmark:
        "<store>/scores/{key}/shard-{shard}-of-{shards}.benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=12_000,
        runtime="2h",
        nodes=1,
        experiments=experiments,
    params:
        step=step_file,
        has_java=has_java,
    script:
        "../scripts/score_spice_shard.py"


rule score_captions:
    """Score the captions and their drafts by every metric."""
    input:
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
        tags=upstream("tags", "tags.json"),
        captions=upstream("captions", "captions.json"),
        layouts=upstream("captions", "layouts.json"),
        samples=upstream("samples", "samples.json"),
        shards=shards,
    output:
        scores="<store>/scores/{key}/scores.json",
        image_scores="<store>/scores/{key}/image_scores.json",
    log:
        "<store>/scores/{key}/log.txt",
    benchmark:
        "<store>/scores/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: lambda wildcards: 8 if uses_device(wildcards) else 1
    resources:
        **ON_DEVICE,
        mem_mb=12_000,
        runtime="2h",
        experiments=experiments,
    params:
        step=step_file,
        has_java=has_java,
    script:
        "../scripts/score_captions.py"


rule diagnose_model:
    """Check what the model has learnt: its use of the photos, its modules and its memory."""
    input:
        photos=upstream("photos", "photos.json"),
        words=upstream("corpus", "words.safetensors"),
        modules=upstream("modules", "modules.safetensors"),
        features=ancient(upstream("features", "features.json")),
        model=upstream("model", "model"),
    output:
        diagnostics="<store>/diagnostics/{key}/diagnostics.json",
    log:
        "<store>/diagnostics/{key}/log.txt",
    benchmark:
        "<store>/diagnostics/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **ON_DEVICE,
        mem_mb=8_000,
        runtime="2h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/diagnose_model.py"


rule gather_gallery:
    """Choose a report's photos, and record what the model attended to for each word."""
    input:
        demo=upstream("demo", "data"),
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
        features=ancient(upstream("features", "features.json")),
        captions=upstream("captions", "captions.json"),
        layouts=upstream("captions", "layouts.json"),
        image_scores=upstream("scores", "image_scores.json"),
        model=upstream("model", "model"),
    output:
        gallery="<store>/gallery/{key}/gallery.json",
    log:
        "<store>/gallery/{key}/log.txt",
    benchmark:
        "<store>/gallery/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        **ON_DEVICE,
        mem_mb=8_000,
        runtime="30m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/gather_gallery.py"


rule measure_agreement:
    """Measure how well each metric agrees with the people's ratings in `scoring.ratings`."""
    input:
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
        tags=upstream("tags", "tags.json"),
    output:
        agreement="<store>/agreement/{key}/agreement.json",
    log:
        "<store>/agreement/{key}/log.txt",
    benchmark:
        "<store>/agreement/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **ON_DEVICE,
        mem_mb=12_000,
        runtime="2h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/measure_agreement.py"


rule agreement:
    """Stop after the metrics' agreement with people, which needs no model."""
    input:
        outputs_of("agreement"),
