from pathlib import Path

from gemmlab.pipeline.steps import make_report

params, output = snakemake.params, snakemake.output
make_report(Path(params.folder), params.style, Path(output[0]).parent, Path(output.stamp))
