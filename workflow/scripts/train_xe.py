from cvlnm.pipeline.job import run
from cvlnm.pipeline.training_jobs import train_xe

run(train_xe, snakemake)
