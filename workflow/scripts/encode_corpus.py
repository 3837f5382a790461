from cvlnm.pipeline.job import run
from cvlnm.pipeline.text_jobs import encode_corpus

run(encode_corpus, snakemake)
