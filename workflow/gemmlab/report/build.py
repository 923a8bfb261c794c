"""Write a report's folder: figures, tables and the page."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gemmlab.records.store import Run
from gemmlab.records.table import write_csv
from gemmlab.report import tables
from gemmlab.report.figures.canvas import Canvas, Drawing
from gemmlab.report.figures.choice import charts
from gemmlab.report.figures.looks import Look, assign_looks
from gemmlab.report.figures.theme import themed
from gemmlab.report.page import Picture, Section, render_page
from gemmlab.report.study import Study, gather, name_machines
from gemmlab.report.style import Style
from gemmlab.storage import write_bytes

# In each of our folders: the files that the last build wrote there. Any other is the user's.
_LEDGER = ".written"


def build_report(runs: Sequence[Run], folder: Path, style: Style) -> Path:
    """Replace `figures/`, `tables/` and `report.html` in `folder`, and return the page."""
    machines = name_machines(runs, style)
    studies = gather(machines, style)
    written: list[Path] = []

    def write(name: str, content: bytes) -> None:
        write_bytes(folder / name, content)
        written.append(folder / name)

    def save(study: Study, drawing: Drawing) -> Picture:
        name = f"figures/{study.stem}-{drawing.kind}"
        rendered = {each: drawing.render(each) for each in dict.fromkeys([*style.formats, "svg"])}
        for file_format in style.formats:
            write(f"{name}.{file_format}", rendered[file_format])
        write_csv(drawing.data, folder / f"{name}.csv")
        written.append(folder / f"{name}.csv")
        return Picture(name, drawing.caption, rendered["svg"])

    sections = []
    with themed(style.style):
        looks = assign_looks([list(study.rows["kernel"].unique()) for study in studies])
        for study in studies:
            table = tables.tabulate(study)
            write(f"tables/{study.stem}.tex", tables.latex(table, style.inches).encode())
            write(f"tables/{study.stem}.md", tables.markdown(table).encode())
            sections.append(Section(study, table, [save(study, each) for each in draw(study, looks, style)]))
    write("report.html", render_page(machines, sections, style).encode())
    for name in ("figures", "tables"):
        _remove_stale(folder / name, [path for path in written if path.parent == folder / name])
    return folder / "report.html"


def draw(study: Study, looks: Mapping[str, Look], style: Style) -> Iterator[Drawing]:
    return (chart(Canvas(study, looks, style.inches)) for chart in charts(study))


def _remove_stale(folder: Path, current: list[Path]) -> None:
    """Remove what an earlier build wrote and this one did not, unless someone has changed it since."""

    def entry(path: Path) -> bytes:
        return f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n".encode()

    ledger = folder / _LEDGER
    if ledger.exists():
        earlier = ledger.read_bytes()
        for path in set(folder.iterdir()) - set(current):
            if bytes(path.relative_to(folder)) in earlier and path.is_file() and entry(path) in earlier:
                path.unlink()
    write_bytes(ledger, b"".join(map(entry, current)))
