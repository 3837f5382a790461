# The rules give their own memory, time and GPUs. This profile has no default-resources, because
# that key would replace the one that holds your account and partition.
executor: slurm
jobs: 64
# A time-out or a pre-emption is a failure, after which training goes on from its checkpoint.
retries: 5
keep-going: true
latency-wait: 60
