# The upload for COCO's test server. The usual rules extract its features and decode them.

from cvlnm.data.coco import SERVER_SETS


rule list_photos:
    input:
        downloads=downloaded,
    output:
        photos=stored("photo_list", "photos.json"),
    log:
        stored("photo_list", "log.txt"),
    benchmark:
        stored("photo_list", "benchmark.tsv")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2_000,
        runtime="10m",
    params:
        step=this_step,
    script:
        "../scripts/list_photos.py"


def of_each_set(name, file):
    return lambda wildcards: [planned_file(f"{s}/{name}", file)(wildcards) for s in SERVER_SETS]


rule publish_test_server:
    input:
        RECORDS_BEGAN,
        photos=of_each_set("photo_list", "photos.json"),
        captions=of_each_set("captions", "captions.json"),
    output:
        upload=RESULTS / "{experiment}/test_server.zip",
    log:
        RESULTS / "{experiment}/logs/test_server.txt",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=planned("test2014/captions"),
    script:
        "../scripts/publish_test_server.py"
