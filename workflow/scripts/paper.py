from pathlib import Path

from gemmlab.pipeline.steps import make_paper

params = snakemake.params
make_paper(Path(params.folder), params.paper, params.style, Path(snakemake.output.stamp))
