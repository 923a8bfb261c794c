"""Heat maps of two swept params."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Patch, Rectangle

from gemmlab.report import tables
from gemmlab.report.experiment import best
from gemmlab.report.figures.canvas import Canvas, Drawing
from gemmlab.report.figures.lettering import font, line_height, rewrap, width, wrap
from gemmlab.report.figures.scales import set_ticks
from gemmlab.report.wording import DOUBT, DOUBT_NOTE, full_shape, listing, one_line

_MARKS: dict[str, dict[str, Any]] = {
    "fastest": {"fill": False, "edgecolor": "black", "linewidth": 1.4, "zorder": 3},
    "skipped": {"facecolor": "white", "edgecolor": "0.6", "hatch": "/////", "linewidth": 0},
    "failed": {"facecolor": "white", "edgecolor": "#b3261e", "hatch": "xxxxx", "linewidth": 0},
}
_SHADES = 100


def heatmap(canvas: Canvas, across: str, down: str) -> Drawing:
    experiment, xs, ys = canvas.experiment, canvas.experiment.swept[across], canvas.experiment.swept[down]
    rows = experiment.swept_rows[
        [across in point and down in point for point in experiment.swept_rows["point"]]
    ]
    rows = rows.assign(
        x=[xs.index(each[across]) for each in rows["point"]],
        y=[ys.index(each[down]) for each in rows["point"]],
    )
    panel = ["machine", "kernel", "shape"]
    cells = best(rows[rows.groupby(panel)["rate"].transform("count") > 0], *panel, "x", "y")
    cells["mark"] = cells["status"].map({"ok": "", "skipped": "skipped"}).fillna("failed")
    cells.loc[best(cells, *panel).index, "mark"] = "fastest"

    # A linear scale shows the optimum better, unless it would leave most cells alike.
    low, high = cells["rate"].min(), cells["rate"].max()
    log = high > 10 * cells["rate"].median()
    shades = mpl.colormaps[mpl.rcParams["image.cmap"]].resampled(_SHADES)
    colours = ScalarMappable(LogNorm(low, high) if log else Normalize(0, high), shades)
    labels = [wrap(one_line(str(value)), 1, font("ytick.labelsize")) for value in ys]
    panels = [own for _, own in cells.groupby(panel, sort=False)]
    firsts = [next(own.itertuples()) for own in panels]
    titles = [
        f"{row.name}, {experiment.panel_title(row.machine, row.shape) or full_shape(row.shape)}"
        for row in firsts
    ]
    for ax, own in zip(canvas.panels(titles), panels, strict=True):
        _paint(ax, own, colours, (len(ys), len(xs)))
        ax.set_xticks(np.arange(len(xs)) + 0.5, [one_line(str(value)) for value in xs])
        ax.set_yticks(np.arange(len(ys)) + 0.5, labels, rotation=0)
        ax.set(xlabel=experiment.param_axis(across), ylabel=experiment.param_axis(down))

    row_height = line_height() * (2 + canvas.is_wide + max(label.count("\n") for label in labels))
    height = float(np.clip(len(ys) * row_height, 1, 4))
    _colour_bar(canvas, colours, height, (low if log else 0, high, log))
    canvas.legend += [(mark, Patch(**_MARKS[mark])) for mark in _MARKS if mark in set(cells["mark"])]
    canvas.finish(height, cells["warning"].any() and DOUBT_NOTE, tables.slow_note(cells))
    for ax, own in zip(canvas.axes, panels, strict=True):
        _write_rates(ax, own, colours)

    others = [
        each
        for each in experiment.swept
        if each not in (across, down) and any(each in point for point in cells["point"])
    ]
    return canvas.drawing(
        "heatmap",
        cells,
        ["rate", "mark"],
        f"Median {experiment.quantity.lower()} of {experiment.subject} at {listing(map(full_shape, cells['shape']))},",
        f"by {across} and {down}.",
        others and f"Each cell is the fastest over {listing(others)}.",
    )


def _paint(ax: Axes, cells: pd.DataFrame, colours: ScalarMappable, size: tuple[int, int]) -> None:
    grid = np.full(size, np.nan)
    grid[cells["y"], cells["x"]] = cells["rate"]
    bare = {"cbar": False, "xticklabels": False, "yticklabels": False}
    sns.heatmap(grid, cmap=colours.cmap, norm=colours.norm, linewidths=0.5, ax=ax, **bare)
    for cell in cells[cells["mark"] != ""].itertuples():
        ax.add_patch(Rectangle((cell.x, cell.y), 1, 1, clip_on=False, in_layout=False, **_MARKS[cell.mark]))
    ax.tick_params(length=0)


def _colour_bar(
    canvas: Canvas, colours: ScalarMappable, height: float, ticks: tuple[float, float, bool]
) -> None:
    """Beside the panels if there is room, and otherwise under them."""
    side, length = ("right", height) if canvas.is_wide else ("bottom", 0.6 * canvas.inches)
    bar = canvas.figure.colorbar(colours, ax=canvas.axes, location=side, pad=0.02, aspect=length / 0.08)
    axis = bar.ax.yaxis if canvas.is_wide else bar.ax.xaxis
    axis.set_label_text(canvas.experiment.rate_axis)
    rewrap(axis.label, length)
    set_ticks(axis, *ticks)
    for shades in bar.ax.collections:
        shades.set(rasterized=False, edgecolor="face")


def _write_rates(ax: Axes, cells: pd.DataFrame, colours: ScalarMappable) -> None:
    """Write each rate in its cell if all of them fit, and otherwise only the marks of doubt."""
    timed = list(cells[cells["status"] == "ok"].itertuples())
    across, down = abs(np.diff(ax.transData.transform([(0, 0), (1, 1)]), axis=0)[0]) / ax.figure.dpi
    fits = down >= line_height() and all(width(tables.rate(cell), font()) < 0.92 * across for cell in timed)
    for cell in timed:
        ink = "white" if sns.utils.relative_luminance(colours.to_rgba(cell.rate)) < 0.2 else "black"
        text = tables.rate(cell) if fits else DOUBT * bool(cell.warning)
        ax.text(cell.x + 0.5, cell.y + 0.5, text, ha="center", va="center_baseline", color=ink)
