from cvlnm.pipeline.decoding_jobs import diagnose_model
from cvlnm.pipeline.job import run

run(diagnose_model, snakemake)
