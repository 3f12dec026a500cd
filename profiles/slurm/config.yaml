# snakemake --profile profiles/slurm, or bothways run -- --profile profiles/slurm. See docs/cluster.md.
executor: slurm
jobs: 100  # queued or running at once
latency-wait: 60  # a shared file system shows new files late
retries: 1  # with twice the memory and time
slurm-init-seconds-before-status-checks: 10  # most jobs end long before the default of 40
slurm-pass-command-as-script: true  # otherwise a shell expands any $ or ` in a --config value
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
