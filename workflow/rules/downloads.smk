# Downloads stand in for the inputs that `data_dir` lacks. Compute nodes may be offline, so these
# rules run where Snakemake does.

for row, download in command.downloads.steps.items():

    rule:
        """Fetch one row of the setting `downloads`, verify it and unpack it."""
        name:
            f"download_{row}"
        input:
            plan_download(download),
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
            step=download_file(download),
        script:
            "../scripts/download.py"


rule download_stanza:
    """Fetch stanza's English tagger."""
    output:
        data=directory(command.downloads.stanza.folder / "data"),
    log:
        command.downloads.stanza.folder / "log.txt",
    benchmark:
        command.downloads.stanza.folder / "benchmark.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=download_file(command.downloads.stanza),
    script:
        "../scripts/download_stanza.py"


rule link_parts:
    """Make one folder of links to the parts that were downloaded and those that the user has."""
    input:
        downloads=ancient(downloaded),
    output:
        data=directory("<store>/links/{key}/data"),
    log:
        "<store>/links/{key}/log.txt",
    benchmark:
        "<store>/links/{key}/benchmark.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=step_file,
    script:
        "../scripts/link_parts.py"


rule downloads:
    """Fetch all that the experiment needs, and stop."""
    input:
        needed_downloads,
