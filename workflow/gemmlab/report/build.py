"""Write a report's folder: figures, tables and the page."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from gemmlab.model.style import Style
from gemmlab.records.store import Run
from gemmlab.report import tables
from gemmlab.report.experiment import collect, name_machines
from gemmlab.report.figures.theme import themed
from gemmlab.report.markup import Table, as_files
from gemmlab.report.page import Section, render_page
from gemmlab.report.pictures import render_all
from gemmlab.storage import ledger


def build_report(runs: Sequence[Run], folder: Path, style: Style) -> Path:
    """Write the report, and return its page."""
    write_report(runs, folder, style)
    return folder / "report.html"


def write_report(runs: Sequence[Run], folder: Path, style: Style) -> list[Path]:
    """Replace `figures/`, `tables/` and `report.html` in `folder`, and return the files.

    An earlier report stays as it is until every file of this one has been written.
    """
    files: list[Path] = []
    ledger.check([folder / "report.html"])
    with ledger.replacing() as replacement:

        def scratch_for(name: str) -> Path:
            files.append(folder / name)
            return replacement(folder / name)

        _write_files(runs, style, scratch_for)
    for name in ("figures", "tables"):
        (folder / name).mkdir(exist_ok=True)
        ledger.remove_stale(folder / name, files)
    return files


def _write_files(runs: Sequence[Run], style: Style, scratch_for: Callable[[str], Path]) -> None:
    machines = name_machines(runs, style)
    experiments = collect(machines, style)

    def write(name: str, content: bytes) -> None:
        scratch_for(name).write_bytes(content)

    def save_table(name: str, table: Table) -> dict[str, bytes]:
        files = as_files(table, style.inches)
        for suffix, content in files.items():
            write(f"tables/{name}.{suffix}", content)
        return files

    sections = []
    with themed(style.style):
        for experiment, pictures in zip(experiments, render_all(experiments, style), strict=True):
            files = save_table(experiment.stem, tables.tabulate(experiment, style.rank))
            observations = {
                name: (table, save_table(f"{experiment.stem}+{name}", table))
                for name, table in tables.observations(experiment).items()
            }
            for picture, suffix in itertools.product(pictures, (*style.formats, "csv")):
                write(f"figures/{picture.name}.{suffix}", picture.files[suffix])
            sections.append(Section(experiment, files, pictures, observations))
    write("report.html", render_page(machines, sections, style).encode())
