from cvlnm.pipeline.detector_jobs import train_attribute_branch
from cvlnm.pipeline.job import run

run(train_attribute_branch, snakemake)
