# Snakemake reads this profile by itself. scripts/launch.py has the same settings.
nolock: true  # the Snakefile takes its own lock, which a killed run does not leave behind
rerun-incomplete: true
rerun-triggers: [mtime]  # everything else that matters is in the files' names
scheduler: greedy  # the default solver takes longer than most jobs
scheduler-subsample: 12  # or each job that ends has all waiting ones weighed again
drop-metadata: true  # no trigger reads it, and writing it loads pandas
