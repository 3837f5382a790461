# A preflight runs the rules of the other files on a slice of the data, before a real run is queued.


rule compare_paths:
    """On a GPU, compare the fast path's loss and gradients with the plain path's."""
    input:
        photos=upstream("photos", "photos.json"),
        words=upstream("corpus", "words.safetensors"),
        modules=upstream("modules", "modules.safetensors"),
        features=ancient(upstream("features", "features.json")),
        model=upstream("model", "model"),
    output:
        comparison="<store>/fast_path/{key}/comparison.json",
    log:
        "<store>/fast_path/{key}/log.txt",
    benchmark:
        "<store>/fast_path/{key}/benchmark.tsv"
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
        "../scripts/compare_paths.py"


rule preflight:
    """Rehearse the experiment or, after --until, the other targets, and project their real run."""
    input:
        rehearsed,
    log:
        "<results>/logs/preflight.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        page=command.results / "preflight.md",  # As an output, a failure would delete it.
        steps=lambda wildcards, input: command.rehearsed_steps(),
        requests=requests,
        on_cluster=lambda wildcards: not command.request.site.cores,
    script:
        "../scripts/preflight.py"
