from cvlnm.pipeline.job import run
from cvlnm.pipeline.training_jobs import train_scst

run(train_scst, snakemake)
