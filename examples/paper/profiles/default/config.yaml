# Snakemake's options for this folder.

# After a kill -9 the same command resumes. gemmlab holds a lock of its own, which ends with its process.
nolock: true
rerun-incomplete: true
keep-going: true
# It takes no time over thousands of jobs.
scheduler: greedy
