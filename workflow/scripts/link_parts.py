from cvlnm.pipeline.download_jobs import link_parts
from cvlnm.pipeline.job import run

run(link_parts, snakemake)
