from cvlnm.pipeline.detector_jobs import train_attribute_branch
from cvlnm.pipeline.job import run

if __name__ == "__main__":  # Further training processes import this file.
    run(train_attribute_branch, snakemake)
