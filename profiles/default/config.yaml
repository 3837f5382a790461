# Snakemake reads this profile on every run.
# A step's key says when it is out of date, so a touched script must not rerun days of work.
rerun-triggers: [mtime, params, input]
# A killed job starts again unasked, and training then goes on from its checkpoint.
rerun-incomplete: true
# Snakemake's lock outlives a kill. cvlnm locks the steps of each command and job by itself.
nolock: true
