from cvlnm.pipeline.job import run
from cvlnm.pipeline.server_jobs import publish_test_server

run(publish_test_server, snakemake)
