from cvlnm.pipeline.job import run
from cvlnm.pipeline.report_jobs import gather_gallery

run(gather_gallery, snakemake)
