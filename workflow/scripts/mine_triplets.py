from cvlnm.pipeline.job import run
from cvlnm.pipeline.text_jobs import mine_triplets

run(mine_triplets, snakemake)
