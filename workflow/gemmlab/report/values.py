"""A value with its interval and its marks: how it is written, and what a reduction makes of several."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gemmlab.errors import UserError
from gemmlab.model.paper import Reduction
from gemmlab.report.marks import MARKS
from gemmlab.report.wording import DOUBT, number

# The least relative noise that we assume: the samples of one process understate it, and one sample hides it.
_NOISE_OF_ONE_PROCESS = 0.01
_NOISE_OF_ONE_SAMPLE = 0.05


def _geomean(values: Sequence[float]) -> float:
    if min(values) < 0:
        raise UserError(f"{min(values):g} has no part in a geometric mean. Take the median.")
    return statistics.geometric_mean(values) if min(values) else 0.0


REDUCTIONS: dict[Reduction, tuple[str, Callable[[Sequence[float]], float]]] = {
    "geomean": ("Geometric mean", _geomean),
    "median": ("Median", statistics.median),
    "min": ("Lowest", min),
    "max": ("Highest", max),
    "sum": ("Sum", math.fsum),
}


class Value(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    noise: float = 0  # relative, and 0 if it is exact
    sign: str = ""  # × after a ratio
    marks: str = ""
    lack: str = "–"  # what stands in place of a value
    have: int = 0  # the rows that it is of
    of: int = 1  # those that it should be of

    @property
    def digits(self) -> str:
        """As many as its interval allows."""
        if self.sign:  # a ratio ends at its hundredths, unless it is small
            return number(self.value, max(self.noise, 0.0101 / min(self.value, 1)))
        if self.noise:
            return number(self.value, self.noise)
        return f"{self.value:,.0f}" if self.value % 1 == 0 else f"{self.value:,.6g}"

    @property
    def written(self) -> str:
        share = f" ({self.have} of {self.of})" * (self.have < self.of)
        return f"{self.digits}{self.sign}{self.marks}{share}" if self.have else self.lack


def values_of(rows: pd.DataFrame, column: str, noise: float | None = None) -> list[Value]:
    """One for each row. `noise` is given for a column that has no interval."""
    is_ratio, is_ok = column.startswith("speedup"), rows["status"] == "ok"
    low = high = value = rows[column].astype(float).where(is_ok)
    if noise is None:
        low, high = rows[f"{column}_low"], rows[f"{column}_high"]
        least = np.select(
            [rows["samples"] == 1, rows["rounds"] == 1], [_NOISE_OF_ONE_SAMPLE, _NOISE_OF_ONE_PROCESS], 1e-6
        )
        noise = np.maximum((high - low) / (2 * value), least)
    causes = MARKS | {DOUBT: "doubtful_speedup"} if is_ratio else MARKS
    marks = ["".join(itertools.compress(causes, own)) for own in rows[list(causes.values())].to_numpy()]
    lack = rows["lack"].mask(is_ok & value.isna(), "no baseline" if is_ratio else "no value")
    fields = value, low, high, noise, "×" * is_ratio, marks, lack, value.notna().astype(int), 1
    return list(map(Value._make, pd.DataFrame(dict(enumerate(fields))).itertuples(index=False, name=None)))


def reduced(values: Iterable[Value], reduce: Reduction | None) -> Value:
    """Each reduction rises with each value, so those of the intervals' ends enclose all that these allow."""
    values = list(values)
    known, of = [each for each in values if each.have], sum(each.of for each in values)
    if not known:
        return Value(lack=", ".join(dict.fromkeys(each.lack for each in values)), of=of)
    if not reduce:
        return known[0]
    function = REDUCTIONS[reduce][1]
    value, low, high = map(function, zip(*((each.value, each.low, each.high) for each in known), strict=True))
    noise = function([each.value * (1 + each.noise) for each in known]) / value - 1 if value else 0
    marked = "".join(mark for mark in MARKS if any(mark in each.marks for each in known))
    return Value(
        value, low, high, round(noise, 9), known[0].sign, marked, "", sum(each.have for each in known), of
    )
