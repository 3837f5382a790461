from cvlnm.pipeline.job import run
from cvlnm.pipeline.table_jobs import publish_table

run(publish_table, snakemake)
