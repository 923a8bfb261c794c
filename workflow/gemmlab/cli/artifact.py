"""The commands that hand a study to an evaluator."""

import itertools
import re
from pathlib import Path
from typing import Annotated

import typer

from gemmlab.cli.local_config import local_snakefile, uses_gemmlab
from gemmlab.errors import UserError
from gemmlab.system.paths import LOCAL_CONFIG, SNAKEFILE
from gemmlab.system.startup import import_seaborn_without_scipy

_SUFFIX = re.compile(r"\.(tar\.gz|tgz)$", re.I)


def archive(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.tar.gz", help="The file to write.")],
    configfile: Annotated[
        list[Path] | None, typer.Option(help=f"Read this file, not ./{LOCAL_CONFIG}.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="As it was given to `run`.")] = None,
    config: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE...", help="Likewise.")] = None,
    more: Annotated[
        list[str] | None, typer.Argument(hidden=True, metavar="")
    ] = None,  # after the first of --config
) -> None:
    """Pack the finished study in this folder, with all that an evaluator needs to reproduce it."""
    from gemmlab.artifact.archive import archive
    from gemmlab.study.config.files import read_value

    if not _SUFFIX.search(output.name):
        raise UserError(f"-o: the archive is a tar in gzip, so name it like {output.stem or 'study'}.tar.gz.")
    overrides = {"preset": preset} if preset else {}
    for word in [*(config or []), *(more or [])]:
        key, equals, value = word.partition("=")
        if not equals or not config:
            raise UserError(f"cannot use '{word}'. Settings follow --config, as in `--config machine=h100`.")
        overrides[key] = read_value(value)
    snakefile = local_snakefile()
    is_own = snakefile and not snakefile.samefile(SNAKEFILE) and uses_gemmlab(snakefile)
    try:
        sizes, notes = archive(output, snakefile if is_own else None, configfile or [], overrides)
    except OSError as error:
        raise UserError(f"Cannot pack {error.filename}: {error.strerror}.") from None
    print(*(f"{size:>13,}  {name}" for name, size in sizes.items()), *notes, sep="\n")
    print(f"Packed these {len(sizes)} files into {output}, which has {output.stat().st_size:,} bytes.")


def reproduce(
    file: Annotated[Path, typer.Argument(metavar="FILE.tar.gz", help="As `gemmlab archive` wrote it.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The new folder. [default: FILE-reproduced]")
    ] = None,
) -> None:
    """Measure an archive's study afresh, and exit with 1 unless every claim holds.

    An archive's kernels and Snakefile are code. This runs the kernels with your rights, and with no sandbox.
    """
    import_seaborn_without_scipy()
    from gemmlab.artifact.reproduce import reproduce

    stem = f"{_SUFFIX.sub('', file.name)}-reproduced"
    names = (Path(f"{stem}-{number}" if number > 1 else stem) for number in itertools.count(1))
    folder = output or next(name for name in names if not name.exists())
    if folder.exists() or folder.is_symlink():
        raise UserError(f"{folder} exists. Name a new folder, so that nothing in it is replaced or used.")
    raise typer.Exit(int(not reproduce(file, folder)))
