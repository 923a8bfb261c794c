"""Paint points with their intervals, and join those of a series."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gemmlab.report.figures.canvas import Canvas
from gemmlab.report.figures.scales import scale
from gemmlab.report.figures.theme import INK, REFERENCE

_RING: dict[str, Any] = {"marker": "o", "ms": 8, "fillstyle": "none", "mew": 0.4, "color": INK, "ls": ""}
_ON_TOP: dict[str, Any] = {"zorder": 3, "clip_on": False, "in_layout": False}
_DIVIDER: dict[str, Any] = {"color": "0.8", "linewidth": 0.5, "zorder": 0}


class Across(NamedTuple):
    """The horizontal axis."""

    label: str
    ticks: Mapping[float, str] = {}  # with none, it is fitted to the rows as a scale of values is
    log: bool | None = None
    step: float = 0  # the width of a place, within which points that are not joined stand side by side


def lines(
    canvas: Canvas,
    rows: pd.DataFrame,
    across: Across,
    *,
    log: bool | None = None,
    level: float | None = None,
    height: float = 2.1,
    more: Callable[[Axes, pd.DataFrame], None] = lambda ax, own: None,
) -> None:
    """A row also has its `ylabel`, and is `joined` or not. One without an `x` is a level line, as is `level`."""
    if rows["value"].any():
        rows = rows[rows["x"].notna() | rows["value"].notna()].reset_index(drop=True)
    series, apart = pd.factorize(rows["series"])[0], ~rows["joined"] & rows["x"].notna()
    dividers = [x - across.step / 2 for x in set(rows["x"][apart]) if across.step and x > min(across.ticks)]
    dodge = across.step * min(0.18, 0.8 / (series.max() + 1)) * (series - series.max() / 2)
    rows = rows.assign(x=rows["x"] + apart * dodge, line=series)
    for ax, own in canvas.panels(rows, may_be_narrow=True):
        alike = rows[rows["ylabel"] == own["ylabel"].iloc[0]]
        scale(ax, "y", [*alike["low"], *alike["high"], level or np.nan], log=log)
        end = _scale_x(ax, rows, across, has_dividers=bool(across.step and apart.any()))
        for x in sorted(dividers):
            ax.axvline(x, **_DIVIDER)
        if level:
            ax.axhline(level, zorder=1, **REFERENCE)
        own = own.assign(stretch=own.sort_values("x")["value"].isna().groupby(own["line"]).cumsum())
        own = own.dropna(subset="value")
        for row in own[own["x"].isna()].itertuples():
            ax.axhline(row.value, **row.look.line)
        if len(joined := own[own["joined"] & own["x"].notna()]):
            looks = dict(zip(joined["line"], joined["look"], strict=True))
            sns.lineplot(
                joined[["x", "value", "line", "stretch"]],
                x="x",
                y="value",
                hue="line",
                style="line",
                units="stretch",  # no line leads across a value that is missing
                palette={line: look.colour for line, look in looks.items()},
                dashes={line: look.dashes for line, look in looks.items()},
                estimator=None,
                legend=False,
                ax=ax,
            )
        points(ax, own.assign(x=own["x"].fillna(end)))
        ax.set(xlabel=across.label, ylabel=alike["ylabel"].iloc[0])
        more(ax, own)
    explain(canvas, rows, is_lined=bool((rows["joined"] | rows["x"].isna()).any()))
    canvas.panel_height = min(height, 1.5) if canvas.grid[0] > 1 and len(canvas.axes) > 2 else height


def points(ax: Axes, rows: pd.DataFrame) -> None:
    """Each with its marker, its interval, and a ring if its time is doubtful."""
    for _, own in rows.groupby("series", sort=False):
        first = own.iloc[0]
        ax.plot(own["x"], own["value"], linestyle="", label=first["kernel"], **first["look"].marks, **_ON_TOP)
    bar: dict[str, Any] = {"colors": [look.colour for look in rows["look"]], "linewidth": 0.7}
    ax.vlines(rows["x"], rows["low"], rows["high"], **bar)
    if "x_low" in rows:
        ax.hlines(rows["value"], rows["x_low"], rows["x_high"], **bar)
    if len(doubtful := rows[rows["is_doubtful"]]):
        ax.plot(doubtful["x"], doubtful["value"], **_RING, **_ON_TOP)


def explain(canvas: Canvas, rows: pd.DataFrame, is_lined: bool) -> None:
    """The series come first, in the order of their `rank`."""
    canvas.legend[:0] = [
        (label, Line2D([], [], **(look.line if is_lined else {"linestyle": ""}) | look.marks))
        for label, look in canvas.series(rows.sort_values("rank", kind="stable"))
    ]
    if rows["is_doubtful"].any():
        canvas.legend.append(("doubtful time", Line2D([], [], **_RING)))


def _scale_x(ax: Axes, rows: pd.DataFrame, across: Across, has_dividers: bool) -> float:
    """Returns the place, after all the others, where a level line has its marker."""
    if across.ticks:
        ax.set_xscale("log" if across.log else "linear")
        ax.set_xticks(list(across.ticks), across.ticks.values())
        ax.set_xticks([], minor=True)
    else:
        values = [each for name in ("x", "x_low", "x_high") for each in rows.get(name, [])]
        scale(ax, "x", values, log=across.log)
    transform = ax.xaxis.get_transform()
    first, last = transform.transform(
        np.array([min(across.ticks), max(across.ticks)] if across.ticks else ax.get_xlim(), float)
    )
    span = last - first or 1
    margin = across.step / 2 if has_dividers else 0.06 * span * bool(across.ticks)
    end = last + max(margin, 0.08 * span) * rows["x"].isna().any()
    left, right, end = transform.inverted().transform(
        np.array([first - margin, max(last + margin, end + (end - last) / 2), end])
    )
    ax.set_xlim(left, right)
    return float(end)
