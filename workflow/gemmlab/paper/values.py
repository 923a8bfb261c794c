"""One column of some rows as values with intervals, and what `reduce` makes of several."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from gemmlab.errors import UserError
from gemmlab.model.paper import Reduction
from gemmlab.paper.rows import ENDS, MEASURED, TIMES, column_of
from gemmlab.paper.selection import differences, is_text
from gemmlab.records import observed
from gemmlab.records.table import FAILED
from gemmlab.report.experiment import noise_of
from gemmlab.report.marks import MARKS, marks
from gemmlab.report.wording import number

_NOISE_WITHOUT_INTERVAL = 0.05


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


Place = tuple[int, ...]  # of a cell: the number of its level in each key


def valued(rows: pd.DataFrame, name: str, reduce: Reduction | None) -> pd.DataFrame:
    """The rows with the fields of a `Value`, and with `has_failed` where a failure is why they lack one."""
    if is_text(rows[column_of(name)]):
        raise UserError(f"{name} is text. Name a column of numbers, such as gflops or speedup.")
    is_ratio, is_ok = name.startswith("speedup"), rows["status"] == "ok"
    value = rows[column_of(name)].astype(float).where(is_ok)
    if is_ratio and len(rows) and not rows["baseline"].any():
        raise UserError(f"there is no speedup, as {rows['experiment'].iloc[0]} has no `baseline`.")
    if name in observed.FIGURES and is_ok.any() and value.isna().all() and not rows["unobserved"].any():
        kind = "energy" if name in observed.ENERGY else "counters"
        raise UserError(f"no row has {name}. Give the experiment `observe: [{kind}]`.")

    low, high = (rows[f"{name}_{end}"] if name in TIMES else value for end in ("low", "high"))
    noise = (
        noise_of(rows, name).clip(lower=1e-6)
        if name in TIMES
        else _NOISE_WITHOUT_INTERVAL * (name in MEASURED)
    )
    if is_ratio:
        rows = rows.assign(
            warning=rows["warning"].replace("", "in the baseline").where(rows["doubtful_speedup"], "")
        )
    elif name not in (*TIMES, *ENDS, *observed.ENERGY):  # the marks are of times
        rows = rows.assign(**dict.fromkeys(MARKS.values(), ""))
    return rows.assign(
        value=value,
        low=low,
        high=high,
        noise=noise,
        marks=[marks([row]) for row in rows[list(MARKS.values())].itertuples()],
        lack=rows["lack"].mask(is_ok & value.isna(), "no baseline" if is_ratio else "no value"),
        have=value.notna().astype(int),
        of=1,
        sign="×" * is_ratio,
        reduce=reduce or "",
        doubtful_speedup=rows["doubtful_speedup"] & is_ratio,
        has_failed=rows["status"].isin(FAILED) | (rows["baseline_failed"] & value.isna() & is_ok & is_ratio),
    )


def cells_of(rows: pd.DataFrame, keys: Sequence[pd.Series], where: str) -> Iterator[tuple[Place, int, Value]]:
    """Each place that the keys give, in order, with its first row and its value. `where` is how the user adds a key."""
    groups = defaultdict(list)
    values = map(Value._make, rows[list(Value._fields)].itertuples(index=False))
    for index, value, *codes in zip(rows.index, values, *(key.cat.codes for key in keys), strict=True):
        groups[tuple(codes)].append((index, value))
    for place in sorted(groups):
        indices, own = zip(*groups[place], strict=True)
        reduce = rows.at[indices[0], "reduce"]
        if not reduce and len(own) > 1 and len(same := rows.loc[list(indices)].query("not is_open")) > 1:
            raise UserError(
                f"{len(same)} rows give one value, and are never averaged unasked. They differ in {differences(same)}. "
                f"Choose one with `where`, {where and f'name them in {where}, '}or give `reduce`, such as geomean."
            )
        yield place, indices[0], reduced(own, reduce or None)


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
