"""Write the archive that COCO's test server takes, unless a photo lacks its caption."""

from cvlnm.publishing.server_upload import write_upload
from cvlnm.store.job import Job, run_publishing


def main(job: Job) -> None:
    write_upload(job.output.upload, job.wildcards.experiment, job.input.photos, job.input.captions)


run_publishing(main, snakemake)
