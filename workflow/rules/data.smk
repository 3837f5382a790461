# Photos and captions. The user's own files are no inputs, since their content is in the key.


rule draw_demo:
    """Draw scenes of shapes, and write them in the formats of the real data."""
    output:
        demo=directory("<store>/demo/{key}/data"),
    log:
        "<store>/demo/{key}/log.txt",
    benchmark:
        "<store>/demo/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1_000,
        runtime="10m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/draw_demo.py"


rule read_captions:
    """Read `data.captions`, and give each photo its references and its split."""
    input:
        demo=upstream("demo", "data"),
        downloads=ancient(downloaded),
    output:
        photos="<store>/photos/{key}/photos.json",
    log:
        "<store>/photos/{key}/log.txt",
    benchmark:
        "<store>/photos/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="1h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/read_captions.py"


rule list_photos:
    """List the photos of one of the two sets that COCO's test server scores."""
    input:
        downloads=ancient(downloaded),
    output:
        photos="<store>/photo_list/{key}/photos.json",
    log:
        "<store>/photo_list/{key}/log.txt",
    benchmark:
        "<store>/photo_list/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2_000,
        runtime="10m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/list_photos.py"


rule list_blank_photos:
    """List the photos whose caption `data.captions` leaves blank, for the model to write."""
    output:
        photos="<store>/blank_photos/{key}/photos.json",
    log:
        "<store>/blank_photos/{key}/log.txt",
    benchmark:
        "<store>/blank_photos/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="10m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/list_blank_photos.py"


rule encode_corpus:
    """Make the vocabulary, and write every caption as its ids."""
    input:
        photos=upstream("photos", "photos.json"),
    output:
        vocabulary="<store>/corpus/{key}/vocabulary.json",
        words="<store>/corpus/{key}/words.safetensors",
    log:
        "<store>/corpus/{key}/log.txt",
    benchmark:
        "<store>/corpus/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="10m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/encode_corpus.py"


rule corpus:
    """Stop after the vocabulary and the encoded captions."""
    input:
        outputs_of("corpus"),
