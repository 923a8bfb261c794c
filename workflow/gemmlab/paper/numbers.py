"""Numbers for a paper's text, as LaTeX macros, and the claims that are made of them."""

import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from gemmlab.errors import UserError, under
from gemmlab.model.paper import Number, Paper
from gemmlab.model.style import Style
from gemmlab.paper.labels import kernel_remarks, named
from gemmlab.paper.rows import gather
from gemmlab.paper.selection import select
from gemmlab.paper.values import cells_of, valued
from gemmlab.records.store import Run
from gemmlab.report.marks import mark_notes, untimed_note
from gemmlab.report.wording import DOUBT, listing, one_line, prose

# The commands of LaTeX and its usual packages that a number might be named like. `\newcommand` refuses the rest.
_LATEX_COMMANDS = re.compile(
    "end.*|[abcdijklortuvHLOPS]|Im|Pr|Re|Bar|Big|Box|Cap|Check|Dot|Huge|Large|Ref|Subset|Vec"
    "|alpha|beta|epsilon|eta|kappa|mu|rho|tau|(?i:gamma|delta|theta|lambda|pi|sigma|phi|omega)"
    "|above|active|align|bar|big|cases|count|date|day|dim|dot|exp|flat|global|huge|index|input|int|large|left"
    "|limits|line|log|long|loop|lower|matrix|max|mid|middle|min|month|number|outer|output|over|parallel|penalty"
    "|ref|right|small|split|square|sum|time|times|tiny|tolerance|top|value|vec|vector|year"
)


@dataclass(frozen=True)
class Result:
    name: str
    number: Number
    verdict: Literal["holds", "fails", "not tested"]  # one that is no claim holds if it has a value
    reason: str = ""  # why it does not hold
    value: float | None = None
    low: float | None = None
    high: float | None = None
    text: str = "??"
    notes: str = ""  # what a table would say of the marks on it
    rows: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False, compare=False)

    @property
    def bounds(self) -> str:
        return _bounds(self.number)

    def __str__(self) -> str:
        verdict = "is not tested" if self.verdict == "not tested" else self.verdict
        return prose(
            f"{self.name} {verdict}.",
            self.reason or f"It is {self.text}{self.bounds and f', which is {self.bounds}'}.",
            DOUBT in self.notes and "It rests on a doubtful time.",
        )


def evaluate(paper: Paper, runs: Sequence[Run]) -> list[Result]:
    """A number that these runs cannot give is not tested."""
    table, results = gather(runs), []
    for name, number in paper.numbers.items():
        try:
            results.append(result_of(name, number, table))
        except UserError as error:
            results.append(Result(name, number, "not tested", f"{error}"))
    return results


def result_of(name: str, number: Number, table: pd.DataFrame) -> Result:
    _check(name, number)
    rows = select(table, number, {"value": [number.value]})
    if rows.empty:
        return Result(name, number, "not tested", "No row meets its `where`.")
    with under("value"):
        rows = valued(named(rows, Style()), number.value, number.reduce)
    ((_, _, found),) = cells_of(rows, [], "")
    if not rows["have"].all():
        verdict: Literal["fails", "not tested"] = "fails" if rows["has_failed"].any() else "not tested"
        details = listing(rows["detail"][(rows["have"] == 0) & (rows["detail"] != "")].head(1))
        return Result(
            name, number, verdict, one_line(prose(untimed_note(rows), details and f"({details})")), rows=rows
        )
    text, holds = _agreeing(found.digits, found.value, number), _holds(found.value, number)
    reason = "" if holds else f"It is {text}, and should be {_bounds(number)}."
    notes = prose(kernel_remarks(rows, ()), mark_notes(rows))
    return Result(name, number, "holds" if holds else "fails", reason, *found[:3], text, notes, rows)


def _check(name: str, number: Number) -> None:
    letters = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z]+", name))
    if not re.fullmatch("[A-Za-z]+", name):
        raise UserError(
            f"a LaTeX macro's name has only the letters A to Z and a to z, as in {letters or 'Ours'}."
        )
    if _LATEX_COMMANDS.fullmatch(name):
        raise UserError(f"LaTeX keeps the name \\{name} for itself. Choose another, such as Our{letters}.")
    if number.at_least is not None and number.at_most is not None and number.at_least > number.at_most:
        raise UserError(f"no value is {_bounds(number)}.")


def _bounds(number: Number) -> str:
    bounds = {"at least": number.at_least, "at most": number.at_most}
    return listing(f"{words} {bound:.15g}" for words, bound in bounds.items() if bound is not None)


def _holds(value: float, number: Number) -> bool:
    return (number.at_least is None or value >= number.at_least) and (
        number.at_most is None or value <= number.at_most
    )


def _agreeing(rounded: str, value: float, number: Number) -> str:
    """With more digits, if rounding has moved it across a bound."""
    finer = (f"{value:,.{places}f}" for places in itertools.count(len(rounded.partition(".")[2])))
    texts = itertools.chain([rounded], finer)
    return next(
        text for text in texts if _holds(float(text.replace(",", "")), number) == _holds(value, number)
    )


def as_latex(results: Sequence[Result]) -> str:
    """One without a value shows as a missing reference does."""
    lines = []
    for each in results:
        text = r"\textbf{??}" if each.value is None else each.text.replace(",", "{,}")
        remark = one_line(prose(each.reason, each.notes))
        lines.append(rf"\newcommand{{\{each.name}}}{{{text}}}" + f"% {remark}".rstrip())
    return "\n".join([*lines, ""])


def as_json(results: Sequence[Result]) -> str:
    return json.dumps({each.name: each.value for each in results}, indent=2) + "\n"
