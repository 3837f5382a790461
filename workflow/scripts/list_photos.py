from cvlnm.pipeline.job import run
from cvlnm.pipeline.server_jobs import list_photos

run(list_photos, snakemake)
