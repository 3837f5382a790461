from cvlnm.pipeline.job import run
from cvlnm.pipeline.table_jobs import publish_module_entropy

run(publish_module_entropy, snakemake)
