# Partition, account and GPU type belong in the config, under `cluster`.
executor: slurm
jobs: 32
# For a job that the scheduler kills. A kernel that fails does not fail its job.
retries: 2
# Seconds for a node's file to show up on the login node.
latency-wait: 60

# As in profiles/default, which Snakemake does not read beside this one.
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
