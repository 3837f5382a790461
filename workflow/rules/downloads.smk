# Fetches the inputs that data_dir lacks. These jobs stay on the machine that runs Snakemake,
# because compute nodes are often offline. A fetched file is no output, so nothing deletes it.

for row, download in request.downloads.steps.items():

    rule:
        name:
            f"download_{row}"
        output:
            data=directory(download.folder / "data"),
        log:
            download.folder / "log.txt",
        benchmark:
            download.folder / "benchmark.tsv"
        localrule: True
        conda:
            ENVIRONMENT
        params:
            step=download,
        script:
            "../scripts/download_file.py"


rule download_stanza:
    output:
        data=directory(request.downloads.stanza.folder / "data"),
    log:
        request.downloads.stanza.folder / "log.txt",
    benchmark:
        request.downloads.stanza.folder / "benchmark.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=request.downloads.stanza,
    script:
        "../scripts/download_stanza.py"


rule link_parts:
    input:
        downloads=downloaded,
    output:
        data=directory(stored("links", "data")),
    log:
        stored("links", "log.txt"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=this_step,
    script:
        "../scripts/link_parts.py"


rule downloads:
    input:
        [
            maker.folder / "data"
            for step in request.plans[request.settings.experiment].steps["scores"].ancestry()
            for maker in step.downloads
        ],
