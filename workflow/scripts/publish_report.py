from cvlnm.pipeline.job import run
from cvlnm.pipeline.report_jobs import publish_report

run(publish_report, snakemake)
