# Snakemake reads this profile by itself.
nolock: true  # the Snakefile takes its own lock, which a killed run does not leave behind
rerun-incomplete: true
rerun-triggers: [mtime]  # everything else that matters is in the files' names
scheduler: greedy  # the default solver takes longer than most jobs
drop-metadata: true  # no trigger reads it, and writing it loads pandas
