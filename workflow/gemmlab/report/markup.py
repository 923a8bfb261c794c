"""A table's cells as booktabs LaTeX and as Markdown."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gemmlab.report.wording import CAVEAT, DOUBT, SLOW, prose

# Lengths are in points of 9 pt Computer Modern, which is wider than most.
_GAP = 6  # between columns
_LETTER_WIDTHS = {".,:;'!il": 2.6, " -()fjrst": 3.7, "mwMW%&#@": 8.2, "×<>=+": 7.2}
_SMALLER = 0.92  # 8 pt


# None of these needs the text companion fonts, which a plain TeX installation has only as Type 3.
_LATEX = str.maketrans(
    {char: rf"\{char}" for char in "#%&_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # or the line break before them would take them as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "-": "-{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"}
    | {"$": r"{\char36}", '"': r"\texttt{\char34}", "×": r"$\times$", "–": "--", DOUBT: r"$^\dagger$"}
    | {SLOW: r"$^\ddagger$", CAVEAT: r"$^{\mathsection}$", "µ": r"$\mu$"}
)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Table:
    caption: str
    labels: int  # how many of the columns name the row
    header: list[str]
    rows: list[list[str]]
    notes: str
    summary: list[list[str]] = field(default_factory=list)  # rows that stay last
    spans: list[list[str]] = field(default_factory=list)  # headings above the header; equal neighbours merge
    quantity: str = ""  # what all its cells are, unless the header says


def as_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)


def markdown(table: Table) -> str:
    rule = [":--"] * table.labels + ["--:"] * (len(table.header) - table.labels)
    headings = [", ".join(filter(None, column)) for column in zip(*table.spans, table.header, strict=True)]
    header, *rows = ([as_markdown(cell) for cell in row] for row in (headings, *table.rows, *table.summary))
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    notes = as_markdown(prose(table.quantity and f"{table.quantity}.", table.notes))
    return "\n\n".join(filter(None, [as_markdown(table.caption), lines, notes])) + "\n"


def as_files(table: Table, inches: float) -> dict[str, bytes]:
    """By their suffixes."""
    return {"tex": latex(table, inches).encode(), "md": markdown(table).encode()}


def latex(table: Table, inches: float) -> str:
    """A `tabular*` as wide as the line. If it would not fit in `inches`, it is set smaller, and then in blocks."""
    room, labels = inches * 72, table.labels
    if table.quantity:
        table = replace(table, spans=[[table.quantity] * len(table.header), *table.spans])
    has_groups = not all(row[0] for row in table.rows)  # whose first label is written once
    widths = [
        max(map(_width, column)) for column in zip(table.header, *table.rows, *table.summary, strict=True)
    ]
    for level in range(1, len(table.spans) + 1):  # a heading may be wider than the columns under it
        for text, places in _runs(table.spans[:level], range(labels, len(widths))):
            for place in places:
                widths[place] = max(widths[place], _width(text) / len(places))
    size, room = (r"\footnotesize", room / _SMALLER) if sum(widths) > room else ("", room)
    # If the table is still too wide, its labels get half the line, and the longest of them wrap.
    most = max(widths[:labels], default=0)
    while sum(widths) > room and sum(min(each, most) for each in widths[:labels]) > room / 2:
        most -= 1
    wraps = [width > most for width in widths[:labels]]
    across = _columns_per_block(widths[labels:], room - sum(min(each, most) for each in widths[:labels]))
    columns = (
        "".join(rf"p{{{0.9 * most / room:.2f}\linewidth}}" if each else "l" for each in wraps) + "r" * across
    )

    def lines(rows: list[list[str]], first: int) -> Iterator[str]:
        for row in rows:
            cells = [
                cell.translate(_LATEX)
                for cell in row[:labels] + (row + [""] * across)[first : first + across]
            ]
            for place in itertools.compress(range(labels), wraps):
                cells[place] = r"\raggedright " + cells[place].replace(r"\_", r"\_\penalty100{}")
            starts_a_group = has_groups and rows is table.rows and row[0] and row is not rows[0]
            yield "\\addlinespace\n" * bool(starts_a_group) + " & ".join(cells) + r" \\"

    def block(first: int) -> str:
        own = range(first, min(first + across, len(widths)))
        above = [line for level in range(len(table.spans)) for line in _spanned(table, level, own)]
        parts = [*above, *lines([table.header], first)], lines(table.rows, first), lines(table.summary, first)
        return "\n\\midrule\n".join(filter(None, map("\n".join, parts)))

    notes = r"\parbox[t]{\linewidth}{\footnotesize\raggedright " + table.notes.translate(_LATEX) + "}"
    return "\n".join(
        [
            f"% {table.caption}".strip(),
            "{" + size + r"\setlength{\tabcolsep}{3pt}%",
            r"\begin{tabular*}{\linewidth}{@{\extracolsep{\fill}}" + columns + "@{}}",
            r"\toprule",
            "\n\\midrule\n".join(map(block, range(labels, len(widths), across))),
            r"\bottomrule\addlinespace",
            r"\multicolumn{1}{@{}l}{\rlap{" + notes + "}}",  # of no width, so that it stretches no column
            r"\end{tabular*}}",
            "",
        ]
    )


def _width(text: str) -> float:
    """With the gap after it."""
    return _GAP + sum(
        next(
            (width for chars, width in _LETTER_WIDTHS.items() if char in chars), 7 if char.isupper() else 4.9
        )
        for char in text
    )


def _runs(spans: list[list[str]], columns: range) -> Iterator[tuple[str, list[int]]]:
    """The headings in the last of the `spans`, each with the columns under it."""
    for texts, places in itertools.groupby(columns, lambda place: [span[place] for span in spans]):
        yield texts[-1], list(places)


def _spanned(table: Table, level: int, columns: range) -> Iterator[str]:
    runs, shift = list(_runs(table.spans[: level + 1], columns)), table.labels + 1 - columns[0]
    cells = (rf"\multicolumn{{{len(places)}}}{{c}}{{{text.translate(_LATEX)}}}" for text, places in runs)
    yield " & ".join([*[""] * table.labels, *cells]) + r" \\"
    yield "".join(rf"\cmidrule(l){{{places[0] + shift}-{places[-1] + shift}}}" for _, places in runs)


def _columns_per_block(widths: list[float], room: float) -> int:
    """For as few blocks as fit, evenly filled. Blocks share their columns, each as wide as its widest cell."""
    counts = (math.ceil(len(widths) / blocks) for blocks in range(1, len(widths) + 1))
    return next(
        (count for count in counts if sum(max(widths[place::count]) for place in range(count)) <= room), 1
    )
