from cvlnm.pipeline.job import run
from cvlnm.pipeline.publishing_jobs import publish_scores

run(publish_scores, snakemake)
