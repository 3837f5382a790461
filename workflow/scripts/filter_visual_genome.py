from cvlnm.pipeline.box_jobs import filter_visual_genome
from cvlnm.pipeline.job import run

run(filter_visual_genome, snakemake)
