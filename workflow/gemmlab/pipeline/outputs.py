"""Before any job: make sure that the table and the report will replace no file of the user's."""

import re
import shutil
import sys
from pathlib import Path
from typing import get_args

from gemmlab.errors import UserError
from gemmlab.model.style import FigureKind
from gemmlab.records import store
from gemmlab.records.format import Manifest, Observation
from gemmlab.storage import ledger
from gemmlab.study.config.model import Config

EARLIER = "earlier"


def check_outputs(folder: Path, config: Config) -> None:
    stem = "|".join(re.escape(experiment.name) for experiment in config.experiments)
    figure = rf"-({'|'.join(get_args(FigureKind))})\.({'|'.join(config.figures.formats)}|csv)"
    table = rf"(\+({'|'.join(get_args(Observation))}))?\.(tex|md)"
    paths = [folder / name for name in ("results.csv", store.MANIFEST, "report.html")]
    for name, ending in (("figures", figure), ("tables", table)):
        if (folder / name).is_file():
            raise UserError(f"{folder / name} is a file, and the run needs a folder there.")
        found = sorted((folder / name).glob("*"))
        paths += [path for path in found if re.fullmatch(rf"({stem})(\+.*)?{ending}", path.name)]
    if _is_a_run_without_a_ledger(folder):
        _keep_copies([path for path in paths if path.is_file() and ledger.is_foreign(path)], folder)
    ledger.check(paths)


def _is_a_run_without_a_ledger(folder: Path) -> bool:
    """Such as one that was copied without its hidden files."""
    if (folder / ledger.LEDGER).exists() or (folder / EARLIER).exists():
        return False
    try:
        store.load(folder / store.MANIFEST, Manifest)
    except UserError:
        return False
    return True


def _keep_copies(paths: list[Path], folder: Path) -> None:
    """Nothing tells whether they have been edited."""
    try:
        for path in paths:
            (copy := folder / EARLIER / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy)
    except OSError as error:
        raise UserError(f"Cannot write to {folder / EARLIER}: {error.strerror}.") from None
    ledger.adopt(paths)
    print(f"The earlier table and report are kept in {folder / EARLIER}.", file=sys.stderr)
