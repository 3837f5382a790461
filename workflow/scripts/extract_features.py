from cvlnm.pipeline.feature_jobs import extract_features
from cvlnm.pipeline.job import run

run(extract_features, snakemake)
