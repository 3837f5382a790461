from cvlnm.pipeline.job import run
from cvlnm.pipeline.publishing_jobs import publish_model

run(publish_model, snakemake)
