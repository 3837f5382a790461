# The captioner. Checkpoints are in <store>/checkpoints, which is no output, so a job resumes.


rule provide_language_model:
    """Store the pretrained language model that a drafter starts from."""
    output:
        language_model=directory("<store>/language_model/{key}/language_model"),
    log:
        "<store>/language_model/{key}/log.txt",
    benchmark:
        "<store>/language_model/{key}/benchmark.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=16_000,
        runtime="1h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/provide_language_model.py"


rule train_xe:
    """Train the drafter and the deliberator by cross-entropy."""
    input:
        photos=upstream("photos", "photos.json"),
        vocabulary=upstream("corpus", "vocabulary.json"),
        words=upstream("corpus", "words.safetensors"),
        modules=upstream("modules", "modules.safetensors"),
        features=ancient(upstream("features", "features.json")),
        triplets=upstream("triplets", "triplets.json"),
        language_model=upstream("language_model", "language_model"),
        memory=upstream("caption_memory", "caption_memory.safetensors"),
    output:
        model=directory("<store>/xe/{key}/model"),
        record="<store>/xe/{key}/training.json",
    log:
        "<store>/xe/{key}/log.txt",
    benchmark:
        "<store>/xe/{key}/benchmark.tsv"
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
        "../scripts/train_xe.py"


rule train_deliberator:
    """Train a new deliberator on the frozen drafter, if the passes train in turn."""
    input:
        photos=upstream("photos", "photos.json"),
        words=upstream("corpus", "words.safetensors"),
        modules=upstream("modules", "modules.safetensors"),
        features=ancient(upstream("features", "features.json")),
        model=upstream("model", "model"),
        memory=upstream("caption_memory", "caption_memory.safetensors"),
    output:
        model=directory("<store>/deliberator/{key}/model"),
        record="<store>/deliberator/{key}/training.json",
    log:
        "<store>/deliberator/{key}/log.txt",
    benchmark:
        "<store>/deliberator/{key}/benchmark.tsv"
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
        "../scripts/train_deliberator.py"


rule train_scst:
    """Go on from the XE model by self-critical sequence training."""
    input:
        downloads=ancient(downloaded),
        photos=upstream("photos", "photos.json"),
        words=upstream("corpus", "words.safetensors"),
        modules=upstream("modules", "modules.safetensors"),
        features=ancient(upstream("features", "features.json")),
        model=upstream("model", "model"),
        tags=upstream("tags", "tags.json"),
    output:
        model=directory("<store>/scst/{key}/model"),
        record="<store>/scst/{key}/training.json",
    log:
        "<store>/scst/{key}/log.txt",
    benchmark:
        "<store>/scst/{key}/benchmark.tsv"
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
        "../scripts/train_scst.py"


rule memorise_captions:
    """Store the training captions under their photos' features, for a model to recall."""
    input:
        photos=upstream("photos", "photos.json"),
        words=upstream("corpus", "words.safetensors"),
        features=ancient(upstream("features", "features.json")),
    output:
        memory="<store>/caption_memory/{key}/caption_memory.safetensors",
    log:
        "<store>/caption_memory/{key}/log.txt",
    benchmark:
        "<store>/caption_memory/{key}/benchmark.tsv"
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
        "../scripts/memorise_captions.py"


rule check_learning:
    """Stop a model that diverged, or learnt nothing from the photos, before it is published."""
    input:
        photos=upstream("photos", "photos.json"),
        words=upstream("corpus", "words.safetensors"),
        modules=upstream("modules", "modules.safetensors"),
        features=ancient(upstream("features", "features.json")),
        model=upstream("model", "model"),
        xe_model=upstream("xe_model", "model"),
    output:
        learning="<store>/learning/{key}/learning.json",
    log:
        "<store>/learning/{key}/log.txt",
    benchmark:
        "<store>/learning/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **ON_DEVICE,
        mem_mb=16_000,
        runtime="1h",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/check_learning.py"


rule take_trained_model:
    """Copy the model that `trained_model` names, in place of a training."""
    output:
        model=directory("<store>/trained_model/{key}/model"),
    log:
        "<store>/trained_model/{key}/log.txt",
    benchmark:
        "<store>/trained_model/{key}/benchmark.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4_000,
        runtime="10m",
        experiments=experiments,
    params:
        step=step_file,
    script:
        "../scripts/take_trained_model.py"


rule join_ensemble:
    """Put several runs' models in one folder."""
    input:
        members=members,
    output:
        model=directory("<store>/ensemble/{key}/model"),
    log:
        "<store>/ensemble/{key}/log.txt",
    benchmark:
        "<store>/ensemble/{key}/benchmark.tsv"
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
        "../scripts/join_ensemble.py"


rule xe:
    """Stop after the cross-entropy training."""
    input:
        outputs_of("xe"),


rule scst:
    """Stop after the self-critical training."""
    input:
        outputs_of("scst"),
