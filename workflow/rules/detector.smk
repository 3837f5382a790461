# The detector: a Faster R-CNN that is pretrained on filtered Visual Genome.


rule filter_visual_genome:
    """Keep the frequent labels of `data.visual_genome`, and no validation or test photo."""
    input:
        demo=upstream("demo", "data"),
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
    output:
        boxes="<store>/visual_genome/{key}/boxes.json",
        counts="<store>/visual_genome/{key}/counts.json",
    log:
        "<store>/visual_genome/{key}/log.txt",
    benchmark:
        "<store>/visual_genome/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=8_000,
        runtime="2h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/filter_visual_genome.py"


rule list_box_photos:
    """List the photos that have boxes, for a frozen backbone to turn into maps."""
    input:
        boxes=upstream("visual_genome", "boxes.json"),
    output:
        photos="<store>/box_photos/{key}/photos.json",
    log:
        "<store>/box_photos/{key}/log.txt",
    benchmark:
        "<store>/box_photos/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=8_000,
        runtime="10m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/list_box_photos.py"


rule train_object_branch:
    """Train the trunk, the region proposal network and the object head."""
    input:
        demo=upstream("demo", "data"),
        downloads=ancient(downloaded),
        boxes=upstream("visual_genome", "boxes.json"),
        maps=ancient(upstream("maps", "features.json")),
    output:
        detector=directory("<store>/object_branch/{key}/detector"),
    log:
        "<store>/object_branch/{key}/log.txt",
    benchmark:
        "<store>/object_branch/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: per_process(8)
    resources:
        **ON_DEVICE,
        mem_mb=per_process(16_000),
        runtime="2d",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/train_object_branch.py"


rule train_attribute_branch:
    """Train the attribute head while the rest is frozen, and score the whole detector."""
    input:
        demo=upstream("demo", "data"),
        downloads=ancient(downloaded),
        boxes=upstream("visual_genome", "boxes.json"),
        maps=ancient(upstream("maps", "features.json")),
        detector=upstream("object_branch", "detector"),
        backbone=backbone_of_maps,
    output:
        detector=directory("<store>/detector/{key}/detector"),
        scores="<store>/detector/{key}/scores.json",
    log:
        "<store>/detector/{key}/log.txt",
    benchmark:
        "<store>/detector/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: per_process(8)
    resources:
        **ON_DEVICE,
        mem_mb=per_process(16_000),
        runtime="1d",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/train_attribute_branch.py"


rule visual_genome:
    """Stop after the filtered boxes."""
    input:
        outputs_of("visual_genome"),


rule detector:
    """Stop after the trained detector."""
    input:
        outputs_of("detector"),
