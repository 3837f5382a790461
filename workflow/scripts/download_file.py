from cvlnm.pipeline.download_jobs import download_file
from cvlnm.pipeline.job import run

run(download_file, snakemake)
