from cvlnm.pipeline.job import run
from cvlnm.pipeline.training_jobs import train_xe

if __name__ == "__main__":  # Further training processes import this file.
    run(train_xe, snakemake)
