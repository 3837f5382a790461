from cvlnm.command.runner import run

run(snakemake.params.stage.run_shard, snakemake)
