"""Write a run's `paper/`, or find beforehand what would keep it from being written."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gemmlab.errors import UserError, under
from gemmlab.model.paper import Paper
from gemmlab.model.style import Style, inches
from gemmlab.paper import numbers
from gemmlab.paper.numbers import Result
from gemmlab.paper.rows import gather
from gemmlab.paper.selection import select
from gemmlab.paper.tables import tabulate
from gemmlab.records.store import Run
from gemmlab.records.table import FAILED
from gemmlab.report.markup import as_files
from gemmlab.storage import ledger


def check_paper(paper: Paper, style: Style, planned: Run, stored: Sequence[Run]) -> None:
    """It makes the paper from the plan's placeholders, and keeps nothing."""
    _make(paper, style, rows := gather([planned, *stored], planned), formats=())
    plain = {name: each for name, each in paper.numbers.items() if not each.is_claim}  # a claim will fail
    for key, selections in (("plots", paper.plots), ("tables", paper.tables), ("numbers", plain)):
        for name, selection in selections.items():
            shown = select(rows, selection, {})
            for row in shown[shown["status"].isin(FAILED)].itertuples():
                raise UserError(
                    f"{row.kernel} is `{row.status}` in the run of {row.machine}. Mend it and measure there with "
                    """--config 'paper={}', or leave its rows out, as with `where: status == "ok"`.""",
                    ("paper", key, name),
                )


def write_paper(paper: Paper, style: Style, runs: Sequence[Run], folder: Path) -> list[Result]:
    """Replace `paper/` in `folder`, and return the claims that do not hold."""
    files, results = _make(paper, style, gather(runs), style.formats) if paper.files(style) else ({}, [])
    paths = {folder / "paper" / name: content for name, content in files.items()}
    ledger.write_all(paths)
    ledger.remove_stale(folder / "paper", paths)
    return [each for each in results if each.number.is_claim and each.verdict != "holds"]


def _make(
    paper: Paper, style: Style, rows: pd.DataFrame, formats: Sequence[str]
) -> tuple[dict[str, bytes], list[Result]]:
    files, results = {}, []
    for name, number in paper.numbers.items():
        with under("paper", "numbers", name):
            results.append(numbers.result_of(name, number, rows))
    if results:
        files = {
            "numbers.tex": numbers.as_latex(results).encode(),
            "numbers.json": numbers.as_json(results).encode(),
        }
    for name, table in paper.tables.items():
        with under("paper", "tables", name):
            if f"{name.lower()}.tex" in files:
                raise UserError(f"{name.lower()}.tex is taken. Give the table another name.")
            written = as_files(tabulate(table, rows, style), inches(table.width or style.width))
        files |= {f"{name}.{suffix}": content for suffix, content in written.items()}
    if paper.plots:
        from gemmlab.paper.plots.drawing import plot_files  # Matplotlib and seaborn take a second

        files |= plot_files(paper.plots, rows, style, formats)
    return files, results
