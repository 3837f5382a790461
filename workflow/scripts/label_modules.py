from cvlnm.pipeline.job import run
from cvlnm.pipeline.text_jobs import label_modules

run(label_modules, snakemake)
