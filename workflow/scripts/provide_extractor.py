from cvlnm.pipeline.feature_jobs import provide_extractor
from cvlnm.pipeline.job import run

run(provide_extractor, snakemake)
