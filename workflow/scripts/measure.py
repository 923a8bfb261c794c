from pathlib import Path

from gemmlab.pipeline.steps import measure

measure(
    snakemake.params.job,
    snakemake.params.host,
    Path(snakemake.output[0]),
    Path(snakemake.log[0]),
    snakemake.params.search,
    snakemake.params.in_doubt,
)
