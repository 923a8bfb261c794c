"""The config and the Snakefile of the folder that a command is run in."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gemmlab.system.paths import LOCAL_CONFIG, local_configs

ConfigFile = Annotated[
    Path | None, typer.Option(help=f"Take settings from this file, not from ./{LOCAL_CONFIG}.")
]


def local_settings(configfile: Path | None) -> dict[str, Any]:
    from gemmlab.study.config.files import layered

    return layered([configfile] if configfile else local_configs(), {})


def local_snakefile() -> Path | None:
    """The one that Snakemake would take."""
    paths = [Path(folder, name) for folder in (".", "workflow") for name in ("Snakefile", "snakefile")]
    return next(filter(Path.is_file, paths), None)


def uses_gemmlab(snakefile: Path) -> bool:
    """Whether it takes in our rules. One that only calls `gemmlab run` does not."""
    text = snakefile.read_bytes()
    return b"gemmlab" in text and b"SNAKEFILE" in text
