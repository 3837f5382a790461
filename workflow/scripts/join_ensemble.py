from cvlnm.pipeline.job import run
from cvlnm.pipeline.training_jobs import join_ensemble

run(join_ensemble, snakemake)
