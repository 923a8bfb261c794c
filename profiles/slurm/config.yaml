# Partition, account and GPU type belong in the config, under `cluster`.
executor: slurm
jobs: 32
# For a job that the scheduler kills. A kernel that fails does not fail its job.
retries: 2
# Seconds for a node's file to show up on the login node.
latency-wait: 60
# Your own rules then run in the job's batch step too. The plugin would else call srun, without SLURM_CONF.
default-resources:
  mpi: "''"

# As in profiles/default, which Snakemake does not read beside this one.
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
