# The targets: copies of an experiment's results, outside the store. `view` is empty, or one of
# val/, xe/ and xe/val/. Each rule has its source code as a parameter, so an edit publishes again.


rule publish_scores:
    """Publish the scores, with the captions, their references and the provenance."""
    input:
        plan_for("{experiment}/{view}metrics.json"),
        photos=planned("photos", "photos.json"),
        scores=planned("scores", "scores.json"),
        image_scores=planned("scores", "image_scores.json"),
        captions=planned("captions", "captions.json"),
        seeds=metrics_of_seeds,
        model=published_model,
    output:
        metrics="<results>/{experiment}/{view}metrics.json",
        captions="<results>/{experiment}/{view}captions.json",
        image_scores="<results>/{experiment}/{view}image_scores.json",
        references="<results>/{experiment}/{view}references.json",
    log:
        "<results>/{experiment}/{view}logs/scores.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned_step_file("scores"),
        code=code_digests("publish_scores"),
    script:
        "../scripts/publish_scores.py"


rule set_model_aside:
    """Save what the user has put in the model folder, which Snakemake is about to delete."""
    input:
        plan_for("{experiment}/model"),
        model=planned("scst", "model"),
        extractor=model_extractor,
        memory=model_memory,
        checks=learning_checks,
    output:
        touch("<results>/{experiment}/logs/.model-set-aside"),
    log:
        "<results>/{experiment}/logs/set_model_aside.txt",
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/set_model_aside.py"


rule publish_model:
    """Publish a folder with all that captioning a photo needs, and a model card."""
    input:
        plan_for("{experiment}/model"),
        model=planned("scst", "model"),
        extractor=model_extractor,
        memory=model_memory,
        checks=learning_checks,
        set_aside="<results>/{experiment}/logs/.model-set-aside",
    output:
        model=directory("<results>/{experiment}/model"),
    log:
        "<results>/{experiment}/logs/model.txt",
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned_step_file("scst"),
        code=code_digests("publish_model"),
        decoding=lambda wildcards: settings_of(wildcards).decoding.model_dump(),
    script:
        "../scripts/publish_model.py"


rule publish_all_captions:
    """Publish a table of the user's captions, and of the model's where those were blank."""
    input:
        plan_for("{experiment}/all_captions.csv"),
        photos=planned("photos", "photos.json"),
        captions=planned("blank/captions", "captions.json"),
        model=published_model,
    output:
        table="<results>/{experiment}/all_captions.csv",
    log:
        "<results>/{experiment}/logs/all_captions.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned_step_file("blank/captions"),
        code=code_digests("publish_all_captions"),
    script:
        "../scripts/publish_all_captions.py"


rule publish_samples:
    """Publish several captions of each photo."""
    input:
        plan_for("{experiment}/{view}samples.json"),
        samples=planned("samples", "samples.json"),
    output:
        samples="<results>/{experiment}/{view}samples.json",
    log:
        "<results>/{experiment}/{view}logs/samples.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned_step_file("samples"),
        code=code_digests("publish_samples"),
    script:
        "../scripts/publish_samples.py"


rule publish_diagnostics:
    """Publish the checks of what the model has learnt."""
    input:
        plan_for("{experiment}/{view}diagnostics.json"),
        diagnostics=planned("diagnostics", "diagnostics.json"),
    output:
        diagnostics="<results>/{experiment}/{view}diagnostics.json",
    log:
        "<results>/{experiment}/{view}logs/diagnostics.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned_step_file("diagnostics"),
        code=code_digests("publish_diagnostics"),
    script:
        "../scripts/publish_diagnostics.py"


rule publish_report:
    """Write one page with the scores, the training curves and a gallery."""
    input:
        plan_for("{experiment}/{view}report.html"),
        metrics="<results>/{experiment}/{view}metrics.json",
        gallery=planned("gallery", "gallery.json"),
        trainings=training_records,
        others=lambda wildcards: list(compared_metrics(wildcards).values()),
    output:
        report="<results>/{experiment}/{view}report.html",
    log:
        "<results>/{experiment}/{view}logs/report.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned_step_file("gallery"),
        code=code_digests("publish_report"),
        others=lambda wildcards: list(compared_metrics(wildcards)),
    script:
        "../scripts/publish_report.py"


rule publish_module_entropy:
    """Plot how sharply the controller chooses a module for each word."""
    input:
        plan_for("{experiment}/{view}module_entropy.png"),
        layouts=planned("captions", "layouts.json"),
    output:
        plot="<results>/{experiment}/{view}module_entropy.png",
        csv="<results>/{experiment}/{view}module_entropy.csv",
    log:
        "<results>/{experiment}/{view}logs/module_entropy.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned_step_file("captions"),
        code=code_digests("publish_module_entropy"),
    script:
        "../scripts/publish_module_entropy.py"


rule publish_test_server:
    """Pack the captions of both sets for COCO's test server."""
    input:
        plan_for("{experiment}/test_server.zip"),
        photos=of_server_sets("photo_list", "photos.json"),
        captions=of_server_sets("captions", "captions.json"),
    output:
        upload="<results>/{experiment}/test_server.zip",
    log:
        "<results>/{experiment}/logs/test_server.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned_step_file("val2014/captions"),
        code=code_digests("publish_test_server"),
    script:
        "../scripts/publish_test_server.py"


rule publish_table:
    """Set several experiments side by side, as a table of config/tables.yaml or a sweep."""
    input:
        plan_for("tables/{split}{table}.md"),
        metrics=metrics_of_rows,
    output:
        markdown="<results>/tables/{split}{table}.md",
        csv="<results>/tables/{split}{table}.csv",
        latex="<results>/tables/{split}{table}.tex",
        plot="<results>/tables/{split}{table}.png",
    log:
        "<results>/tables/{split}logs/{table}.txt",
    wildcard_constraints:
        split="|val/",
        table=command.table_pattern,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        table=lambda wildcards: this_table(wildcards).model_dump_json(),
        code=code_digests("publish_table"),
    script:
        "../scripts/publish_table.py"
