"""The stored runs that a paper draws on."""

import os
from collections.abc import Iterable
from pathlib import Path

from gemmlab.errors import UserError
from gemmlab.model.paper import Paper
from gemmlab.records.store import Run, load_run


def stored_runs(paper: Paper, beside: Iterable[Path]) -> list[Run]:
    """Those of `paper.runs` that are not among the folders `beside`."""

    def place_of(path: Path) -> Path:
        return (path.parent if path.is_file() else path).resolve()

    seen, runs = set(map(place_of, beside)), []
    for folder in map(Path, map(os.path.expanduser, paper.runs)):
        if (place := place_of(folder)) in seen:
            continue
        seen.add(place)
        try:
            runs.append(load_run(folder))
        except UserError as error:
            advice = "List a results/<machine>. If its turn comes later, add --config 'paper={}'."
            raise UserError(f"{error} {advice}", ("paper", "runs")) from None
    return runs
