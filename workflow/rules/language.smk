# Part-of-speech labels for CVLNM's controller, and ConceptNet triplets for its memory.


rule tag_shard:
    """Tag one share of the captions, if `tags.shards` asks for several jobs."""
    input:
        demo=upstream("demo", "data"),
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
    output:
        shard="<store>/tags/{key}/shard-{shard}-of-{shards}.json",
    log:
        "<store>/tags/{key}/shard-{shard}-of-{shards}.log.txt",
    benchmark:
        "<store>/tags/{key}/shard-{shard}-of-{shards}.benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        mem_mb=8_000,
        runtime="2h",
        nodes=1,
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/tag_shard.py"


rule tag_captions:
    """Give each word of each caption its Penn tag."""
    input:
        demo=upstream("demo", "data"),
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
        shards=shards,
    output:
        tags="<store>/tags/{key}/tags.json",
    log:
        "<store>/tags/{key}/log.txt",
    benchmark:
        "<store>/tags/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=8_000,
        runtime="6h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/tag_captions.py"


rule label_modules:
    """Map each token's tag to the module that should write it."""
    input:
        photos=upstream("photos", "photos.json"),
        vocabulary=upstream("corpus", "vocabulary.json"),
        tags=upstream("tags", "tags.json"),
    output:
        modules="<store>/modules/{key}/modules.safetensors",
    log:
        "<store>/modules/{key}/log.txt",
    benchmark:
        "<store>/modules/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="30m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/label_modules.py"


rule mine_triplets:
    """Keep the heaviest edges of `data.conceptnet` that touch a word of the vocabulary."""
    input:
        demo=upstream("demo", "data"),
        downloads=ancient(downloaded),
        vocabulary=upstream("corpus", "vocabulary.json"),
        photos=upstream("photos", "photos.json"),
    output:
        triplets="<store>/triplets/{key}/triplets.json",
    log:
        "<store>/triplets/{key}/log.txt",
    benchmark:
        "<store>/triplets/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="30m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/mine_triplets.py"


rule tags:
    """Stop after the tags and the module labels."""
    input:
        outputs_of("tags"),


rule triplets:
    """Stop after the triplets."""
    input:
        outputs_of("triplets"),
