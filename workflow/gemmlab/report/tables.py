"""Each experiment's table for a paper: its cells, and their booktabs LaTeX and Markdown."""

import itertools
import math
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from gemmlab.records.statistics import digits
from gemmlab.report import observed
from gemmlab.report.experiment import Experiment, merit, variants, worst_slowdowns
from gemmlab.report.wording import (
    CAVEAT,
    DOUBT,
    DOUBT_NOTE,
    NO_WINNER,
    SLOW,
    full_shape,
    listing,
    number,
    prose,
    ratio,
    short_shape,
)

MEAN_RATIO, WORST_RATIO, RANK = "Mean ratio", "Worst ratio", "Rank"

_MARKS = {DOUBT: "warning", SLOW: "slow_on", CAVEAT: "caveats"}  # each with the column that calls for it
_CHARACTERS_PER_INCH = 15  # of 9 pt type
_GAP = 2  # characters between columns
_LONGEST_HEADING = 24

# None of these needs the text companion fonts, which a plain TeX installation has only as Type 3.
_LATEX = str.maketrans(
    {char: rf"\{char}" for char in "#%&_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # or the line break before them would take them as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "-": "-{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"}
    | {"$": r"{\char36}", '"': r"\texttt{\char34}", "×": r"$\times$", "–": "--", DOUBT: r"$^\dagger$"}
    | {SLOW: r"$^\ddagger$", CAVEAT: r"$^{\mathsection}$"}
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


def tabulate(experiment: Experiment, rank: bool = False) -> Table:
    """A row per kernel and sweep point. Several problems get a column each, and many a row; one gets more detail."""
    problems, shapes, baseline = experiment.problems, experiment.shapes, experiment.baseline
    labels = ["Machine", "Kernel"] if len(experiment.machines) > 1 else ["Kernel"]
    axis = listing(
        [*experiment.kind_axes, experiment.shape_axis] if len(shapes) > 1 else experiment.kind_axes
    )
    ratios: dict[str, Callable[[pd.DataFrame], str]] = {}
    if baseline:
        ratios[MEAN_RATIO if len(problems) > 1 else "Ratio"] = mean_ratio
    if baseline and len(experiment.kinds) > 1:
        ratios[WORST_RATIO] = _worst_ratio
    if len(problems) == 1:
        header = ["Time (ms)", experiment.unit, f"Interval ({experiment.unit})"]
        notes = prose(
            not experiment.ok.empty and experiment.interval_note,
            baseline and f"Ratio: speed relative to {baseline}.",
        )
    else:
        named = full_shape if experiment.series else short_shape
        header = [experiment.problem_name(*problem, named) for problem in problems]
        notes = prose(
            f"Median {experiment.quantity.lower()} in {experiment.unit}, by {axis}.",
            baseline and f"{MEAN_RATIO}: geometric mean of the speeds relative to {baseline}.",
        )
    rows, every = [], variants(experiment.rows)
    for variant, place in _ranked(experiment, every) if rank else zip(every, itertools.repeat("")):
        own = {(row.kind, row.shape): row for row in variant.itertuples()}
        cells = (
            details(own[problems[0]]) if len(problems) == 1 else [rate(own.get(each)) for each in problems]
        )
        names = [variant["machine"].iloc[0], label_of(variant)][-len(labels) :]
        rows.append(names + cells + [write(variant) for write in ratios.values()] + ([place] if rank else []))
    table = Table(
        caption=f"{experiment.quantity} of {experiment.subject}.",
        labels=len(labels),
        header=[*labels, *header, *ratios, *([RANK] if rank else [])],
        rows=rows,
        notes=prose(
            len(shapes) == 1 and f"At {full_shape(shapes[0])}.",
            notes,
            rank and _rank_note(experiment),
            experiment.comparison_note,
            mark_notes(experiment.rows),
        ),
    )
    headings_fit = len(labels) == 1 and all(len(row[0]) <= _LONGEST_HEADING for row in rows)
    if len(problems) > max(6, len(rows)) and headings_fit:
        return _transposed(table, len(problems), experiment.problem_axis)
    return table


def label_of(variant: pd.DataFrame) -> str:
    """A search has a winner of its own on each problem."""
    first = variant.iloc[0]
    is_searched = first["is_winner"] and len(variant) > 1
    return str(f"{first['name']} (best)" if is_searched else first["label"])


def observations(experiment: Experiment) -> dict[str, Table]:
    """A table of each kind of observation that any row has, with a line for each such row."""
    labels = {"Machine": len(experiment.machines) > 1, "Kernel": True}
    labels[experiment.problem_axis] = len(experiment.problems) > 1
    header, found = list(itertools.compress(labels, labels.values())), {}
    for figures in observed.tables_of(experiment.rows):
        names = (
            (row.machine, row.label, experiment.problem_name(row.kind, row.shape))
            for row in figures.rows.itertuples()
        )
        cells = zip(*figures.columns.values(), strict=True)
        found[figures.name] = Table(
            caption=f"{figures.name.capitalize()} of {experiment.subject}.",
            labels=len(header),
            header=[*header, *figures.columns],
            rows=[
                [*itertools.compress(name, labels.values()), *own]
                for name, own in zip(names, cells, strict=True)
            ],
            notes=prose(
                len(experiment.shapes) == 1 and f"At {full_shape(experiment.shapes[0])}.", figures.note
            ),
        )
    return found


def _ranked(experiment: Experiment, every: list[pd.DataFrame]) -> Iterator[tuple[pd.DataFrame, str]]:
    """Machine by machine: those with a time on the most problems first, and among them the fastest."""

    def standing(variant: pd.DataFrame) -> tuple[float, ...]:
        return *merit(variant), -(variant["status"] == "skipped").mean()

    for machine, rows in experiment.rows.groupby("machine", sort=False):
        places, problems = itertools.count(1), rows["problem"][experiment.contenders].nunique()
        own = (each for each in every if each["machine"].iloc[0] == machine)
        for variant in sorted(own, key=standing, reverse=True):
            is_complete = experiment.contenders[variant.index].sum() == problems > 0
            yield variant, str(next(places)) if is_complete else "–"


def _rank_note(experiment: Experiment) -> str:
    """It says why a kernel that has a time may have no rank."""
    left_out = experiment.ok[~experiment.contenders[experiment.ok.index]]
    where = "on every problem" if experiment.kind_axes else "at every shape"
    return prose(
        len(experiment.problems) > 1 and f"Rank: by the geometric mean, among kernels with a time {where}.",
        left_out["precision"].any() and "A lower precision has no rank.",
        (left_out["scope"] == "host").any() and "A time with transfers has no rank.",
    )


def marks(rows: Iterable[Any]) -> str:
    """What follows a rate that is taken from these rows."""
    rows = list(rows)
    return "".join(mark for mark, column in _MARKS.items() if any(getattr(row, column) for row in rows))


def mark_notes(rows: pd.DataFrame) -> str:
    """What the marks on these rows' rates and ratios stand for."""
    in_a_ratio = rows["doubtful_speedup"].any()
    return prose(
        (in_a_ratio or rows["warning"].any()) and DOUBT_NOTE,
        in_a_ratio and "A ratio has the mark if either of its times has.",
        slow_note(rows),
        caveat_note(rows),
    )


def caveat_note(rows: pd.DataFrame) -> str:
    kernels = [
        f"{name} ({listing(caveat for found in own['caveat_details'] for caveat in found)})"
        for name, own in rows[rows["caveats"] != ""].groupby("name", sort=False)
    ]
    return f"{CAVEAT} Right on ordinary inputs, but with a caveat: {'; '.join(kernels)}." if kernels else ""


def slow_note(rows: pd.DataFrame) -> str:
    """What the mark on a rate stands for: each kernel's worst factor on each probe."""
    kernels = []
    for name, own in rows[rows["slow_on"] != ""].groupby("name", sort=False):
        worst = worst_slowdowns(own).items()
        kernels.append(
            f"{name} on {listing(f'{probe} ({digits(found.factor, 2)}×)' for probe, found in worst)}"
        )
    return f"{SLOW} Takes over twice its time on some probes: {'; '.join(kernels)}." if kernels else ""


def rate(row: Any) -> str:
    """A row's rate, or else why it has none."""
    if row is None:
        return "–"
    if row.status != "ok":
        return NO_WINNER if row.trials_failed_as else str(row.status)
    return number(row.rate, row.noise) + marks([row])


def mean_rate(variant: pd.DataFrame, divisor: float) -> str:
    """The geometric mean of timed rows."""
    noise = math.hypot(*variant["noise"]) / len(variant)
    return number(merit(variant)[1] / divisor, noise) + marks(variant.itertuples())


def speedup(row: Any) -> str:
    return (
        ""
        if math.isnan(row.speedup)
        else ratio(row.speedup, row.speedup_noise) + DOUBT * row.doubtful_speedup
    )


def mean_ratio(variant: pd.DataFrame) -> str:
    """The geometric mean of one kernel's speedups, which says so if it leaves shapes out."""
    known = variant.dropna(subset="speedup")
    if known.empty:
        return "–"
    noise = math.hypot(*known["speedup_noise"]) / len(known)
    mean = ratio(statistics.geometric_mean(known["speedup"]), noise) + DOUBT * any(known["doubtful_speedup"])
    return mean if len(known) == len(variant) else f"{mean} ({len(known)} of {len(variant)})"


def _worst_ratio(variant: pd.DataFrame) -> str:
    known = variant.dropna(subset="speedup").sort_values("speedup")
    return "–" if known.empty else speedup(next(known.itertuples()))


def details(row: Any) -> list[str]:
    if row.status != "ok":
        return ["–", rate(row), "–"]
    interval = f"{number(row.rate_low, row.noise)}–{number(row.rate_high, row.noise)}"
    return [number(row.seconds * 1e3, row.noise), rate(row), interval]


def _transposed(table: Table, problems: int, heading: str) -> Table:
    header, *rows = map(list, zip(table.header, *table.rows, strict=True))
    return replace(table, header=[heading, *header[1:]], rows=rows[:problems], summary=rows[problems:])


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)

    rule = [":--"] * table.labels + ["--:"] * (len(table.header) - table.labels)
    header, *rows = ([escape(cell) for cell in row] for row in (table.header, *table.rows, *table.summary))
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    return f"{escape(table.caption)}\n\n{lines}\n\n{escape(table.notes)}\n"


def latex(table: Table, inches: float) -> str:
    """A `tabular*` as wide as the line. Columns that would not fit in `inches` continue in a block below."""
    room, labels = inches * _CHARACTERS_PER_INCH, table.labels
    widths = [
        max(map(len, column)) + _GAP for column in zip(table.header, *table.rows, *table.summary, strict=True)
    ]
    share = 1 if sum(widths) <= room else 0.5 / labels  # of the line, beyond which a column of labels wraps
    wraps = [width > share * room for width in widths[:labels]]
    across = _columns_per_block(
        widths[labels:], room - sum(min(each, share * room) for each in widths[:labels])
    )
    columns = (
        "".join(rf"p{{{0.9 * share:.2f}\linewidth}}" if wrapped else "l" for wrapped in wraps) + "r" * across
    )

    def lines(rows: list[list[str]], first: int) -> Iterator[str]:
        for row in rows:
            cells = [
                cell.translate(_LATEX)
                for cell in row[:labels] + (row + [""] * across)[first : first + across]
            ]
            for place in itertools.compress(range(labels), wraps):
                cells[place] = r"\raggedright " + cells[place].replace(r"\_", r"\_\penalty100{}")
            yield " & ".join(cells) + r" \\"

    parts = [rows for rows in ([table.header], table.rows, table.summary) if rows]
    blocks = ("\n".join(lines(rows, first)) for first in range(labels, len(widths), across) for rows in parts)
    notes = r"\parbox[t]{\linewidth}{\footnotesize\raggedright " + table.notes.translate(_LATEX) + "}"
    return "\n".join(
        [
            f"% {table.caption}",
            r"{\setlength{\tabcolsep}{3pt}%",
            r"\begin{tabular*}{\linewidth}{@{\extracolsep{\fill}}" + columns + "@{}}",
            r"\toprule",
            "\n\\midrule\n".join(blocks),
            r"\bottomrule\addlinespace",
            r"\multicolumn{1}{@{}l}{\rlap{" + notes + "}}",  # of no width, so that it stretches no column
            r"\end{tabular*}}",
            "",
        ]
    )


def _columns_per_block(widths: list[int], room: float) -> int:
    """For as few blocks as fit, evenly filled. Blocks share their columns, each as wide as its widest cell."""
    counts = (math.ceil(len(widths) / blocks) for blocks in range(1, len(widths) + 1))
    return next(
        (count for count in counts if sum(max(widths[place::count]) for place in range(count)) <= room), 1
    )
