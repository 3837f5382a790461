from cvlnm.pipeline.job import run
from cvlnm.pipeline.publishing_jobs import publish_diagnostics

run(publish_diagnostics, snakemake)
