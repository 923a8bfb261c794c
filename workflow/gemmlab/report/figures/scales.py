"""Limits and ticks of the axes."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator


def scale(ax: Axes, which: str, values: Iterable[float], log: bool | None = None, bars: bool = False) -> None:
    """Fit an axis to `values`: logarithmic or from zero. Unless `log` says which, the first if they span decades."""
    known = [value for value in values if not math.isnan(value)] or [1]
    low, high = min(known), max(known)
    # Bars are read by their length, so they keep to scale for as long as the shortest can be seen.
    log = low > 0 and (high >= (100 if bars else 20) * low if log is None else log)
    if log:
        margin = max(high / low, 10) ** 0.05
        low, high = 10 ** math.floor(math.log10(low / 1.5)) if bars else low / margin, high * margin
    else:
        low, high = min(0, 1.06 * low), 1.06 * high or 1
    ax.set(**{f"{which}scale": "log" if log else "linear", f"{which}lim": (low, high)})
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.grid(True)
    set_ticks(axis, low, high, log)


def set_ticks(axis: Axis, low: float, high: float, log: bool) -> None:
    """Round values, written out: exponents would be set smaller than the least size of text."""
    ticks = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
    if log:
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        steps = (1, 2, 5) if high < 50 * low else (1, 3) if high < 1000 * low else (1,)
        ticks = [step * 10.0**power for power in decades for step in steps]
    axis.set_major_locator(FixedLocator([tick for tick in ticks if low <= tick <= high]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_locator(NullLocator())


def spread(values: Sequence[Any], inches: float, panels: int) -> tuple[dict[Any, float], str]:
    """Places from 0 to one less than their count, and a remark for the caption.

    They are to scale, unless that would put two of a few, such as 4096 and 4097, under one label.
    """
    ranks = {value: float(rank) for rank, value in enumerate(values)}
    if len(values) < 3 or any(isinstance(value, str) for value in values):
        return ranks, ""
    inches = max(inches / panels, min(inches, 3.3))  # of one panel
    scaled = np.log(values) if 0 < 4 * values[0] <= values[-1] else np.array(values, float)
    fractions = (scaled - scaled[0]) / np.ptp(scaled)
    if len(values) <= 12 and min(b - a for a, b in itertools.pairwise(fractions)) * inches < 0.55:
        even = np.allclose(fractions, np.linspace(0, 1, len(values)))
        return ranks, "" if even else "The horizontal axis is not to scale."
    return dict(zip(values, fractions * (len(values) - 1), strict=True)), ""
