from cvlnm.pipeline.decoding_jobs import decode_captions
from cvlnm.pipeline.job import run

run(decode_captions, snakemake)
