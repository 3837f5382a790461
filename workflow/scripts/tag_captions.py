from cvlnm.pipeline.job import run
from cvlnm.pipeline.text_jobs import tag_captions

run(tag_captions, snakemake)
