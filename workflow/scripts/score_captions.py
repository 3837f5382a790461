from cvlnm.pipeline.job import run
from cvlnm.pipeline.scoring_jobs import score_captions

run(score_captions, snakemake)
