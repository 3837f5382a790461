from cvlnm.pipeline.download_jobs import download_stanza
from cvlnm.pipeline.job import run

run(download_stanza, snakemake)
