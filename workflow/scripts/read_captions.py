from cvlnm.pipeline.job import run
from cvlnm.pipeline.text_jobs import read_captions

run(read_captions, snakemake)
