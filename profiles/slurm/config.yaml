# snakemake --profile profiles/slurm
# Not yet tested on a real Slurm cluster. It needs snakemake-executor-plugin-slurm, Slurm's accounting (slurmdbd),
# and the project and its Python environment on a file system that all nodes share.
# Low bits differ between processors, so keep to one kind of node if `bothways verify` is to find identical bytes.
executor: slurm
jobs: 100
latency-wait: 60  # a shared file system shows new files late
retries: 1  # with twice the memory and time
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
