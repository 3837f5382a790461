from cvlnm.pipeline.job import run
from cvlnm.pipeline.training_jobs import train_scst

if __name__ == "__main__":  # Further training processes import this file.
    run(train_scst, snakemake)
