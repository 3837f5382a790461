from cvlnm.command.runner import run
from cvlnm.stages.published.experiment import publish_samples

run(publish_samples, snakemake)
