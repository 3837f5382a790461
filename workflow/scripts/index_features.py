from cvlnm.pipeline.index_jobs import index_features
from cvlnm.pipeline.job import run

run(index_features, snakemake)
