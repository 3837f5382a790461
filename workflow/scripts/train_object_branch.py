from cvlnm.pipeline.detector_jobs import train_object_branch
from cvlnm.pipeline.job import run

run(train_object_branch, snakemake)
