from cvlnm.pipeline.job import run
from cvlnm.pipeline.store_jobs import index_features

run(index_features, snakemake)
