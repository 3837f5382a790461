from cvlnm.pipeline.job import run
from cvlnm.pipeline.text_jobs import draw_demo

run(draw_demo, snakemake)
